import { randomUUID } from "node:crypto";
import { visible } from "../../base/visible.js";
import { milliseconds } from "../client/duration.js";
import { recordJson } from "../client/state.js";
import { RigError } from "../errors.js";
import { flag, host, integer, json, list, no, required, source, text } from "../fields.js";
import type { ReadStateRequest, StatePage, StoredRecord } from "../gen/rigmesh/v1/state.js";
import { formatBytes, LIMITS } from "../limits.js";
import type { Printer } from "../printer.js";
import { StateRpc } from "../services.js";
import { type Context, group, verb } from "../verb.js";

const HIGHEST_VERSION = 2 ** 31 - 1;
const PREVIEW_LENGTH = 200;

const task = required(text("any name, or a run's id", { tool: "" }));
const key = text("the record's agent_id", { tool: "" });
const archived = flag("read a task that has expired or finished long ago", { tool: "" });

function recordText(record: StoredRecord, { fields }: Printer): string {
  return fields({
    Task: record.taskId,
    Key: record.key,
    Version: record.version,
    Written: [record.timestamp, record.author].filter(Boolean).join(" by "),
    "Depends on": record.dependencies.join(", "),
  });
}

function recordTable(records: StoredRecord[], { table, age }: Printer): string {
  return table(
    records,
    [
      ["KEY", (record) => record.key],
      ["VERSION", (record) => record.version],
      ["AGE", (record) => age(record.timestamp)],
      ["BY", (record) => record.author],
      ["DEPENDS ON", (record) => record.dependencies.join(",") || undefined],
      ["PAYLOAD", (record) => record.payloadJson.slice(0, PREVIEW_LENGTH)],
    ],
    "",
  );
}

/** If nothing matches, it fails with `state_not_found`. */
async function read(
  request: Partial<ReadStateRequest>,
  { call, options }: Context<Partial<ReadStateRequest>, StatePage>,
): Promise<StoredRecord[]> {
  const records: StoredRecord[] = [];
  let bytes = 0;
  let cursor: string | undefined;
  do {
    const page = await call({ cursor, ...request });
    bytes += page.entries.reduce((sum, { payloadJson }) => sum + Buffer.byteLength(payloadJson), 0);
    if (options.limitBytes !== undefined && bytes > options.limitBytes) {
      const hint = "Ask for one key or version, or save it to a file from a shell with rig state get.";
      const message = `The answer is over the limit of ${formatBytes(options.limitBytes)}.`;
      throw new RigError("limit_exceeded", message, hint, { limit: options.limitBytes });
    }
    records.push(...page.entries);
    cursor = page.next;
  } while (cursor !== undefined);
  return records;
}

const put = verb({
  rpc: StateRpc.put,
  access: "peer",
  effect: "writes",
  summary: "Append a version of a key",
  input: {
    task,
    key: required(key),
    payload: required(
      json("payload", "any JSON", {
        cli: "--payload <json>",
        fileFlag: "--payload-file",
        limitBytes: LIMITS.payloadBytes,
        tool: "Text or any JSON",
      }),
    ),
    dependsOn: list("the keys it was made from, separated by commas", {
      cli: "--depends-on <keys>",
      tool: "The keys it was made from",
    }),
    ifAbsent: flag("only if the key has no version yet"),
    ifVersion: integer("only if this is the key's latest version", { max: HIGHEST_VERSION }),
    ttl: text("archive the whole task after this long, such as 90s, 12h or 7d", {
      cli: "--ttl <time>",
      tool: "Archives the task, as 12h or 7d",
    }),
    host,
    source,
  },
  args: ["task", "key", "payload"],
  run: async ({ task, key, payload, dependsOn = [], ifAbsent, ifVersion, ttl }, { call }): Promise<StoredRecord> => {
    if (ifAbsent && ifVersion !== undefined) {
      throw new RigError("invalid_argument", "A key cannot be both absent and at a version.", "Give one condition.");
    }
    const record = { taskId: task, key, payloadJson: payload, dependencies: dependsOn };
    const ttlMs = ttl === undefined ? undefined : milliseconds(ttl, "time to live");
    const written = await call({ writeId: randomUUID(), ifVersion: ifAbsent ? 0 : ifVersion, ttlMs, ...record });
    return Object.assign(record, written);
  },
  tool: {
    description: "Save a new version of a key in a task's shared memory. A task is any agreed name, or a run's id.",
    answer: ({ taskId, key, version, timestamp }) => ({ task_id: taskId, agent_id: key, version, timestamp }),
  },
  command: {
    examples: [
      `rig state put T-42 extract --payload '{"words": 912}' --depends-on fetch`,
      `rig state put T-42 owner --payload '"dev-main@shop"' --if-absent --ttl 7d`,
    ],
    jsonInPipe: true,
    json: recordJson,
    text: recordText,
  },
  page: no("State is written by programs."),
});

const oneOrAll = (found: StoredRecord | StoredRecord[]): unknown =>
  Array.isArray(found) ? found.map(recordJson) : recordJson(found);

const get = verb({
  rpc: StateRpc.read,
  access: "peer",
  effect: "reads",
  summary: "Show a key's latest version, or that of every key",
  input: {
    task,
    key,
    version: integer("this version instead of the latest", { max: HIGHEST_VERSION, tool: "" }),
    archived,
    host,
  },
  args: ["task", "key"],
  run: async (input, context) => {
    const records = await read({ taskId: input.task, ...input }, context);
    return (input.key !== undefined && records[0]) || records;
  },
  tool: {
    description: "Read a key's latest version from a task's shared memory or, with no key, that of every key.",
    answer: oneOrAll,
  },
  command: {
    examples: ["rig state get T-42", "rig state get T-42 extract --version 1 --host build-1"],
    jsonInPipe: true,
    json: oneOrAll,
    text: (found, print) =>
      Array.isArray(found) ? recordTable(found, print) : `${recordText(found, print)}\n\n${visible(found.payloadJson)}`,
  },
});

const history = verb({
  rpc: StateRpc.read,
  access: "peer",
  effect: "reads",
  summary: "List every version of a key, oldest first",
  input: { task, key: { ...key, help: `${key.help} (default: every key)` }, archived, host },
  args: ["task", "key"],
  run: (input, context) => read({ taskId: input.task, history: true, ...input }, context),
  tool: { description: "Read every version of a key, oldest first.", answer: oneOrAll },
  command: { examples: ["rig state history T-42 extract"], jsonInPipe: true, json: oneOrAll, text: recordTable },
});

export const state = group("Keep a task's shared, versioned memory", { put, get, history });
