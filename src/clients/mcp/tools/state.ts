import * as z from "zod/v4";
import { RigError } from "../../../api/errors.js";
import { formatBytes, MIB } from "../../../api/limits.js";
import type { Client } from "../../core/client.js";
import { getState, putState, readState, type StateQuery, type StateRecord } from "../../core/state.js";
import { count, flag, host, JsonText, type Tool, text, tool } from "../tool.js";

/** Far more than a model can read, and well within what MCP clients take as one message. */
const ANSWER_BYTES = 4 * MIB;

const task = text("The task's id: any name that the team agrees on, or a run's id");
const key = text("The record's name within the task");
const archived = flag("Read a task that has expired or finished long ago");

function within(bytes: number): void {
  if (bytes <= ANSWER_BYTES) return;
  const hint = "Ask for one key or version, or save it to a file with `rig state get`.";
  const message = `The answer is over the limit of ${formatBytes(ANSWER_BYTES)}.`;
  throw new RigError("limit_exceeded", message, hint, { limit: ANSWER_BYTES });
}

function one(record: StateRecord): JsonText {
  within(Buffer.byteLength(record.stored.payloadJson));
  return new JsonText(String(record));
}

async function many(client: Client, taskId: string, query: StateQuery): Promise<JsonText> {
  const records: string[] = [];
  let bytes = 0;
  for await (const record of readState(client, taskId, query)) {
    const json = String(record);
    bytes += Buffer.byteLength(json);
    within(bytes);
    records.push(json);
  }
  return new JsonText(`[${records.join()}]`);
}

export const stateTools: Tool[] = [
  tool({
    name: "rig_state_put",
    description: "Save a value in a task's shared memory, as a new version of its key. Nothing is overwritten.",
    effect: "writes",
    input: {
      task,
      key,
      payload: z.unknown().nonoptional().describe("Text or any JSON"),
      depends_on: z.array(z.string()).optional().describe("The keys it was made from"),
      if_absent: flag("Only if the key has no version yet; otherwise state_conflict"),
      if_version: count("Only if this is the key's latest version; otherwise state_conflict", 2 ** 31 - 1),
      ttl: text("Archive the whole task after this long, such as 12h or 7d").optional(),
      host,
    },
    run: async ({ task, key, payload, depends_on, if_absent, if_version, ...rest }, { client }) => {
      const options = { ...rest, dependsOn: depends_on, ifAbsent: if_absent, ifVersion: if_version };
      const { version, timestamp } = (await putState(client, task, key, payload, options)).stored;
      return { task_id: task, agent_id: key, version, timestamp };
    },
  }),
  tool({
    name: "rig_state_get",
    description: "Read a key's latest version from a task's shared memory or, with no key, that of every key.",
    effect: "reads",
    input: { task, key: key.optional(), version: count("This version instead", 2 ** 31 - 1), archived, host },
    run: async ({ task, key, ...query }, { client }) =>
      key === undefined ? many(client, task, query) : one(await getState(client, task, key, query)),
  }),
  tool({
    name: "rig_state_history",
    description: "Read every version of a key, oldest first.",
    effect: "reads",
    input: { task, key, archived, host },
    run: ({ task, ...query }, { client }) => many(client, task, { ...query, history: true }),
  }),
];
