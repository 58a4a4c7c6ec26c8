import type { Command } from "@commander-js/extra-typings";
import type { RigEvent } from "../../../api/client/events.js";
import type { LogLine } from "../../../api/client/task-log.js";
import { events, logs } from "../../../api/verbs/streams.js";
import { stringifyJson } from "../../../base/json.js";
import { visible } from "../../../base/visible.js";
import { addCommands, noFlags, onCommand } from "../declared.js";
import { endWithReader, note, output, paint, printEach } from "../output.js";

const DEFAULT_TAIL = 100;

function eventText({ cursor, at, kind, subject, data }: RigEvent): string {
  const details = Object.entries(data).map(
    ([key, value]) => `${key}=${typeof value === "string" ? value : stringifyJson(value)}`,
  );
  return `${paint("dim", `${cursor} ${at}`)} ${paint("bold", kind)} ${visible([subject, ...details].join(" ")).replaceAll("\n", " ")}`;
}

function logText({ time, host, source, level, text }: LogLine): string {
  const severity = level === "info" ? "" : `${paint(level === "debug" ? "dim" : "yellow", visible(level))}: `;
  return `${paint("dim", time)} ${paint("cyan", visible(`${host} ${source}`))}  ${severity}${visible(text)}`;
}

async function* first<T>(count: number | undefined, values: AsyncIterable<T>): AsyncGenerator<T> {
  let taken = 0;
  for await (const value of values) {
    if (taken++ === count) return;
    yield value;
  }
}

export function register(program: Command): void {
  addCommands(program, { events, logs });

  onCommand(events, noFlags, async ({ given: { follow, tail }, perform }, flags) => {
    endWithReader();
    const read = await perform({ tail: tail ?? DEFAULT_TAIL });
    if (follow) for await (const event of read) output(flags, event, () => eventText(event));
    else await printEach(first(tail, read), flags.json, eventText);
  });

  onCommand(logs, noFlags, async ({ given: { task = "" }, perform }, { json }) => {
    endWithReader();
    const count = await printEach(await perform(), json, logText);
    if (count === 0 && !json)
      note(`Nothing is logged for ${visible(task)}. The node's own log is \`rig daemon logs\`.`);
  });
}
