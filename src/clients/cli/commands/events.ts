import type { Command } from "@commander-js/extra-typings";
import { visible } from "../../../base/visible.js";
import { type RigEvent, readEvents } from "../../core/events.js";
import { output, paint } from "../output.js";
import { commaList, hostOption, rig, verb, wholeNumber } from "../verb.js";

const DEFAULT_TAIL = 100;

function line({ cursor, at, kind, subject, data }: RigEvent): string {
  const details = Object.entries(data).map(
    ([key, value]) => `${key}=${typeof value === "string" ? value : JSON.stringify(value)}`,
  );
  return `${paint("dim", `${cursor} ${at}`)} ${paint("bold", kind)} ${visible([subject, ...details].join(" ")).replaceAll("\n", " ")}`;
}

export function register(program: Command): void {
  verb(program, "events", "Show what happened on a host, oldest first", [
    "rig events --kind queue.",
    "rig events --follow --json --after 1042",
  ])
    .option("-f, --follow", "wait for new events; with --json, print one a line")
    .option("--after <cursor>", "resume after this event; 0 is the oldest kept", wholeNumber)
    .option("--limit <n>", `how many events (default: the last ${DEFAULT_TAIL}, or all after the cursor)`, wholeNumber)
    .option("--kind <prefixes>", "only kinds that start so, such as queue. or seat.", commaList)
    .option("--subject <name>", "only events about this item, message, seat or host")
    .addOption(hostOption())
    .action(async (options) => {
      const events: RigEvent[] = [];
      const query = { ...options, kinds: options.kind, tail: options.limit ?? DEFAULT_TAIL };
      for await (const event of readEvents(rig, query)) {
        if (options.follow) output(options, event, () => line(event));
        else if (events.length === options.limit) break;
        else events.push(event);
      }
      output(options, events, () => events.map(line).join("\n"));
    });
}
