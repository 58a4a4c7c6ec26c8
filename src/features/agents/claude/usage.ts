import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { systemClock } from "../../../base/clock.js";
import type { Spend, Tokens } from "../../seats/runtimes/spend.js";
import type { ListedConversation } from "../conversation-list.js";
import { type Cursor, mapTokens, promptTokens, type Reading, tokenCount, totalTokens } from "../file-format.js";
import { subagentsFolder } from "./conversations.js";

interface Usage {
  input_tokens?: number;
  cache_read_input_tokens?: number;
  cache_creation_input_tokens?: number;
  output_tokens?: number;
  cache_creation?: { ephemeral_1h_input_tokens?: number };
}

interface Line {
  type: string;
  uuid: string;
  timestamp: string;
  requestId?: string;
  agentId?: string;
  isSidechain?: boolean;
  forkedFrom?: unknown;
  message?: { id: string; model: string; usage?: Usage };
  /** A call on the side, such as a compaction's, is two lines: what was sent, and what came. */
  attachment?: { type: string; sent?: { model: string }; came?: { usage?: Usage } };
  compactMetadata?: { postTokens?: number };
  /** These two are in the `cost-state` that it writes as it ends. */
  modelUsage?: Record<string, Record<string, number>>;
  startTime?: number;
}

const COUNTING = /"(usage|model_call|compactMetadata|cost-state)"/;
const SIDE_CALLS = "model-calls";
const STATED_AS = {
  input: "inputTokens",
  cacheRead: "cacheReadInputTokens",
  cacheWrite: "cacheCreationInputTokens",
  output: "outputTokens",
};

function spendOf(id: string, model: string, usage: Usage, { timestamp }: Line): Spend {
  return {
    id,
    at: Date.parse(timestamp),
    model,
    input: tokenCount(usage.input_tokens),
    cacheRead: tokenCount(usage.cache_read_input_tokens),
    cacheWrite: tokenCount(usage.cache_creation_input_tokens),
    cacheWriteHour: tokenCount(usage.cache_creation?.ephemeral_1h_input_tokens) ?? undefined,
    output: tokenCount(usage.output_tokens),
  };
}

function responseIn(line: Line, { cursor, file, main }: Reading): Spend | undefined {
  const { message, attachment } = line;
  if (attachment?.type === "model_call") {
    file.model = attachment.sent?.model ?? file.model;
    return attachment.came?.usage && spendOf(line.uuid, file.model ?? "", attachment.came.usage, line);
  }
  // An error is written as a response of the model `<synthetic>`.
  if (line.type !== "assistant" || !message?.usage || message.model === "<synthetic>") return undefined;
  if (line.agentId === SIDE_CALLS) return undefined;
  const found = spendOf(`${message.id} ${line.requestId ?? ""}`, message.model, message.usage, line);
  file.model = found.model;
  if (main && !line.isSidechain) cursor.contextTokens = promptTokens(found);
  return found;
}

function addToSum(cursor: Cursor, tokens: Tokens, less?: Tokens): void {
  cursor.sum = mapTokens((kind) => (cursor.sum?.[kind] ?? 0) + Math.max(0, (tokens[kind] ?? 0) - (less?.[kind] ?? 0)));
}

export function spend(source: string, reading: Reading): Spend | undefined {
  if (!COUNTING.test(source)) return undefined;
  const line: Line = JSON.parse(source);
  const { cursor, file, main } = reading;
  if (line.forkedFrom) cursor.forked = true;
  if (main && line.compactMetadata) cursor.contextTokens = tokenCount(line.compactMetadata.postTokens) ?? undefined;
  if (main && line.type === "cost-state") {
    const models = Object.values(line.modelUsage ?? {});
    const total = mapTokens((kind) =>
      models.reduce((sum, model) => sum + (tokenCount(model[STATED_AS[kind]]) ?? 0), 0),
    );
    cursor.stated = { ...total, startedAt: line.startTime ?? 0 };
  }
  const found = responseIn(line, reading);
  if (!found) return undefined;
  addToSum(cursor, found, file.last?.id === found.id ? file.last : undefined);
  file.last = { id: found.id, ...mapTokens((kind) => found[kind]) };
  cursor.lastAt = Math.max(cursor.lastAt ?? 0, found.at || 0);
  return found;
}

export async function relatedFiles({ file }: ListedConversation): Promise<string[]> {
  const folder = subagentsFolder(file);
  const names = await readdir(folder, { recursive: true }).catch(() => []);
  return names.filter((name) => /\.jsonl(\.record)?$/.test(name)).map((name) => join(folder, name));
}

/** A response's line can be written before its output is counted, and some calls have none. Its own total has them. */
export function remainder({ id, file, since }: ListedConversation, cursor: Cursor): Spend | undefined {
  const { stated, sum, forked, lastAt } = cursor;
  const model = cursor.files[file]?.model;
  cursor.stated = undefined;
  // The total of a conversation that began elsewhere includes files that are not here.
  if (!stated || !model || forked || stated.startedAt < since) return undefined;
  const missing = mapTokens((kind) => Math.max(0, (stated[kind] ?? 0) - (sum?.[kind] ?? 0)));
  if (totalTokens(missing) === 0) return undefined;
  addToSum(cursor, missing);
  return { id: `${id} ${totalTokens(stated)}`, at: lastAt ?? systemClock.now(), model, ...missing };
}
