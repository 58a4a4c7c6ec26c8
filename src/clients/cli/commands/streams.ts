import type { Command } from "@commander-js/extra-typings";
import { eventFrom, type StoredEvent } from "../../../api/client/events.js";
import type { LogLine } from "../../../api/client/task-log.js";
import { events, logs } from "../../../api/verbs/streams.js";
import { stringifyJson } from "../../../base/json.js";
import { visible } from "../../../base/visible.js";
import { addCommands, noFlags, onCommand } from "../declared.js";
import { endWithReader, note, output, paint, printEach } from "../output.js";

const DEFAULT_TAIL = 100;

/** As `stringifyJson` of the parsed event, without parsing its data. */
function eventJson({ cursor, at, kind, subject, dataJson }: StoredEvent): string {
  const quote = JSON.stringify;
  return `{"cursor":${cursor},"at":${quote(at)},"kind":${quote(kind)},"subject":${quote(subject)},"data":${dataJson}}`;
}

function eventText(event: StoredEvent): string {
  const { cursor, at, kind, subject, data } = eventFrom(event);
  const details = Object.entries(data).map(
    ([key, value]) => `${key}=${typeof value === "string" ? value : stringifyJson(value)}`,
  );
  return `${paint("dim", `${cursor} ${at}`)} ${paint("bold", kind)} ${visible([subject, ...details].join(" ")).replaceAll("\n", " ")}`;
}

function logText({ time, host, source, level, text }: LogLine): string {
  const severity = level === "info" ? "" : `${paint(level === "debug" ? "dim" : "yellow", visible(level))}: `;
  return `${paint("dim", time)} ${paint("cyan", visible(`${host} ${source}`))}  ${severity}${visible(text)}`;
}

async function* first<T>(count: number, pages: AsyncIterable<T[]>): AsyncGenerator<T[]> {
  let left = count;
  for await (const page of pages) {
    yield page.slice(0, left);
    left -= page.length;
    if (left <= 0) return;
  }
}

export function register(program: Command): void {
  addCommands(program, { events, logs });

  onCommand(events, noFlags, async ({ given: { follow, tail }, perform }, flags) => {
    endWithReader();
    const pages = await perform({ tail: tail ?? DEFAULT_TAIL });
    if (!follow)
      await printEach(first(tail ?? Number.POSITIVE_INFINITY, pages), flags.json, flags.json ? eventJson : eventText);
    else
      for await (const page of pages) for (const event of page) output(flags, eventFrom(event), () => eventText(event));
  });

  onCommand(logs, noFlags, async ({ given: { task = "" }, perform }, { json }) => {
    endWithReader();
    const count = await printEach(await perform(), json, json ? stringifyJson : logText);
    if (count === 0 && !json)
      note(`Nothing is logged for ${visible(task)}. The node's own log is \`rig daemon logs\`.`);
  });
}
