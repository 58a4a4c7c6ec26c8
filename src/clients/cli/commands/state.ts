import type { Command } from "@commander-js/extra-typings";
import { RigError } from "../../../api/errors.js";
import { LIMITS } from "../../../api/limits.js";
import { visible } from "../../../base/visible.js";
import { getState, putStateJson, readState, type StateQuery, type StateRecord } from "../../core/state.js";
import { textFrom } from "../input.js";
import { age, fields, print, table, wantsJson } from "../output.js";
import { commaList, hostOption, rig, sourceOption, verb, wholeNumber } from "../verb.js";

const PREVIEW_LENGTH = 200;

function stateVerb(state: Command, name: string, description: string, examples: string[]) {
  return verb(state, name, description, examples).argument("<task>", "any name, or a run's id").addOption(hostOption());
}

function describe({ stored }: StateRecord): string {
  return fields({
    Task: stored.taskId,
    Key: stored.key,
    Version: stored.version,
    Written: [stored.timestamp, stored.author].filter(Boolean).join(" by "),
    "Depends on": stored.dependencies.join(", "),
  });
}

async function printMany(task: string, query: StateQuery & { json?: boolean }): Promise<void> {
  const records: StateRecord[] = [];
  for await (const record of readState(rig, task, query)) records.push(record);
  if (wantsJson(query)) {
    // Together they may be longer than one string can be.
    for (const [index, record] of records.entries()) process.stdout.write(`${index === 0 ? "[" : ","}${record}`);
    return print("]");
  }
  print(
    table(
      records.map(({ stored }) => stored),
      [
        ["KEY", (record) => record.key],
        ["VERSION", (record) => record.version],
        ["AGE", (record) => age(record.timestamp)],
        ["BY", (record) => record.author],
        ["DEPENDS ON", (record) => record.dependencies.join(",") || undefined],
        ["PAYLOAD", (record) => record.payloadJson.slice(0, PREVIEW_LENGTH)],
      ],
      "",
    ),
  );
}

async function payloadFrom(text: string | undefined, file: string | undefined): Promise<string> {
  const payload = await textFrom(text, file, "payload", LIMITS.payloadBytes);
  if (payload !== undefined) return payload;
  throw new RigError("invalid_argument", "Give one of --payload and --payload-file.", "See `rig state put --help`.");
}

export function register(program: Command): void {
  const state = program.command("state").description("Keep a task's shared, versioned memory");

  stateVerb(state, "put", "Append a version of a key", [
    `rig state put T-42 extract --payload '{"words": 912}' --depends-on fetch`,
    `rig state put T-42 owner --payload '"dev-main@shop"' --if-absent --ttl 7d`,
  ])
    .argument("<key>", "the record's agent_id")
    .option("--payload <json>", "any JSON; - reads it from stdin")
    .option("--payload-file <path>", "read the payload from a file")
    .option("--depends-on <keys>", "the keys it was made from, separated by commas", commaList)
    .option("--if-absent", "only if the key has no version yet")
    .option("--if-version <n>", "only if this is the key's latest version", wholeNumber)
    .option("--ttl <time>", "archive the whole task after this long, such as 90s, 12h or 7d")
    .addOption(sourceOption())
    .action(async (task, key, options) => {
      const record = await putStateJson(
        rig,
        task,
        key,
        await payloadFrom(options.payload, options.payloadFile),
        options,
      );
      print(wantsJson(options) ? String(record) : describe(record));
    });

  stateVerb(state, "get", "Show a key's latest version, or that of every key", [
    "rig state get T-42",
    "rig state get T-42 extract --version 1 --host build-1",
  ])
    .argument("[key]", "the record's agent_id")
    .option("--version <n>", "this version instead of the latest", wholeNumber)
    .option("--archived", "read a task that has expired or finished long ago")
    .action(async (task, key, options) => {
      if (key === undefined) return printMany(task, options);
      const record = await getState(rig, task, key, options);
      print(wantsJson(options) ? String(record) : `${describe(record)}\n\n${visible(record.stored.payloadJson)}`);
    });

  stateVerb(state, "history", "List every version of a key, oldest first", ["rig state history T-42 extract"])
    .argument("[key]", "the record's agent_id (default: every key)")
    .option("--archived", "read a task that has expired or finished long ago")
    .action((task, key, options) => printMany(task, { ...options, key, history: true }));
}
