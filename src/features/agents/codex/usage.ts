import { readdir, stat } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { linesForward } from "../../../platform/files/read-lines.js";
import type { Spend } from "../../seats/runtimes/spend.js";
import type { ListedConversation } from "../conversation-list.js";
import { type Cursor, type Reading, tokenCount } from "../file-format.js";
import { sessionsFolderOf } from "./folders.js";
import { codexTokens } from "./tokens.js";

type Usage = Record<string, number>;

interface Line {
  type: string;
  timestamp: string;
  payload: {
    type?: string;
    thread_id?: string;
    response_id?: string;
    model?: string;
    usage?: Usage;
    thread_token_usage?: Usage;
    info?: { last_token_usage?: Usage; model_context_window?: number } | null;
  };
}

const COUNTING = /"(token_usage_record|token_count)"/;
/** For each conversation being read, the rollouts of its last day that belong to other ones. */
const unrelated = new WeakMap<ListedConversation, Set<string>>();

export function spend(source: string, { cursor, main }: Reading): Spend | undefined {
  if (!COUNTING.test(source)) return undefined;
  const { type, timestamp, payload }: Line = JSON.parse(source);
  const { info, usage } = payload;
  if (main && payload.type === "token_count" && info) {
    cursor.contextTokens = tokenCount(info.last_token_usage?.total_tokens) ?? undefined;
    cursor.contextWindow = tokenCount(info.model_context_window) ?? undefined;
  }
  if (type !== "token_usage_record" || !usage) return undefined;
  return {
    // Some servers give every response the same id.
    id: `${payload.thread_id} ${payload.response_id} ${payload.thread_token_usage?.total_tokens}`,
    at: Date.parse(timestamp),
    model: payload.model ?? "",
    ...codexTokens(usage.input_tokens, usage.cached_input_tokens, usage.cache_write_input_tokens, usage.output_tokens),
  };
}

/** The folders `YYYY/MM/DD` from the day `first` on, in order. */
async function daysFrom(sessions: string, first: string): Promise<string[]> {
  let found = [""];
  for (let depth = 0; depth < 3; depth++) {
    const below = async (above: string): Promise<string[]> =>
      (await readdir(join(sessions, above)).catch(() => [])).filter((n) => /^\d+$/.test(n)).map((n) => join(above, n));
    found = (await Promise.all(found.map(below))).flat().filter((path) => path >= first.slice(0, path.length));
  }
  return found.sort();
}

/** Nothing while the rollout has no first line. */
async function belongsTo(id: string, rollout: string): Promise<boolean | undefined> {
  const { size } = await stat(rollout).catch(() => ({ size: 0 }));
  for await (const { text } of linesForward(rollout, 0, size)) return text?.includes(`"session_id":"${id}"`) ?? false;
  return undefined;
}

/** A subagent at any depth has a rollout of its own, whose first line names the conversation. */
export async function relatedFiles(conversation: ListedConversation, cursor: Cursor): Promise<string[]> {
  const { id, file } = conversation;
  const sessions = sessionsFolderOf(file);
  const others = unrelated.get(conversation) ?? new Set();
  unrelated.set(conversation, others);
  const related: string[] = [];
  for (const day of await daysFrom(sessions, cursor.day ?? relative(sessions, dirname(file)))) {
    if (day !== cursor.day) others.clear();
    cursor.day = day;
    for (const name of await readdir(join(sessions, day)).catch(() => [])) {
      const path = join(sessions, day, name);
      if (!name.endsWith(".jsonl") || path in cursor.files || others.has(name)) continue;
      const belongs = await belongsTo(id, path);
      if (belongs) related.push(path);
      else if (belongs === false) others.add(name);
    }
  }
  return related;
}
