import { once } from "node:events";
import type { Command } from "@commander-js/extra-typings";
import type { RigEvent } from "../../../api/client/events.js";
import type { LogLine } from "../../../api/client/task-log.js";
import { events, logs } from "../../../api/verbs/streams.js";
import { stringifyJson } from "../../../base/json.js";
import { visible } from "../../../base/visible.js";
import { addCommands, noFlags, onCommand } from "../declared.js";
import { endWithReader, note, output, paint, print } from "../output.js";

const DEFAULT_TAIL = 100;

function eventText({ cursor, at, kind, subject, data }: RigEvent): string {
  const details = Object.entries(data).map(
    ([key, value]) => `${key}=${typeof value === "string" ? value : stringifyJson(value)}`,
  );
  return `${paint("dim", `${cursor} ${at}`)} ${paint("bold", kind)} ${visible([subject, ...details].join(" ")).replaceAll("\n", " ")}`;
}

function logText({ time, host, source, level, text }: LogLine): string {
  const severity = level === "info" ? "" : `${paint(level === "debug" ? "dim" : "yellow", visible(level))}: `;
  return `${paint("dim", time)} ${paint("cyan", visible(`${host} ${source}`))}  ${severity}${visible(text)}\n`;
}

export function register(program: Command): void {
  addCommands(program, { events, logs });

  onCommand(events, noFlags, async ({ given: { follow, tail }, perform }, flags) => {
    endWithReader();
    const read: RigEvent[] = [];
    for await (const event of await perform({ tail: tail ?? DEFAULT_TAIL })) {
      if (follow) output(flags, event, () => eventText(event));
      else if (read.length === tail) break;
      else read.push(event);
    }
    output(flags, read, () => read.map(eventText).join("\n"));
  });

  onCommand(logs, noFlags, async ({ given: { task = "" }, perform }, { json }) => {
    endWithReader();
    let count = 0;
    for await (const line of await perform()) {
      const text = json ? `${count === 0 ? "[" : ","}${JSON.stringify(line)}` : logText(line);
      count++;
      if (!process.stdout.write(text)) await once(process.stdout, "drain");
    }
    if (json) print(count === 0 ? "[]" : "]");
    else if (count === 0) note(`Nothing is logged for ${visible(task)}. The node's own log is \`rig daemon logs\`.`);
  });
}
