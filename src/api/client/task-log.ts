import type { LogPage } from "../gen/rigmesh/v1/tasks.js";
import { isoTime } from "../rpc.js";
import { LOG_KINDS, type LogKind } from "../runs.js";
import { TaskRpc } from "../services.js";
import type { CallOptions, NodeClient } from "./node-client.js";

export interface LogLine {
  time: string;
  host: string;
  kind: LogKind;
  /** The step's name, or the worker's seat. */
  source: string;
  level: string;
  text: string;
}

export type LogStream = AsyncIterator<LogLine, void>;

async function* linesOf(kind: LogKind, first: LogPage, read: (after: number) => Promise<LogPage>): LogStream {
  for (let page = first; ; page = await read(page.next)) {
    for (const { atMs, source, level, text } of page.entries) {
      const about = { time: isoTime(atMs), host: page.host, kind, source, level };
      for (const line of text.split(/\r?\n/)) yield { ...about, text: line };
    }
    if (page.next === undefined) return;
  }
}

/** One host's logs of a task. It resolves once the host has answered; later pages are fetched as they are needed. */
export function openTaskLogs(client: NodeClient, task: string, options: CallOptions = {}): Promise<LogStream[]> {
  return Promise.all(
    LOG_KINDS.map(async (kind) => {
      const read = (after?: number): Promise<LogPage> => client.call(TaskRpc.readLog, { task, kind, after }, options);
      return linesOf(kind, await read(), read);
    }),
  );
}

/** Merges streams by time, with one page of each in memory. Each keeps its own order, even if its clock was set back. */
export async function* inTimeOrder(streams: LogStream[]): AsyncGenerator<LogLine> {
  const heads = await Promise.all(streams.map(async (stream) => ({ stream, line: (await stream.next()).value })));
  for (;;) {
    let first: (typeof heads)[number] | undefined;
    for (const head of heads) if (head.line && (!first?.line || head.line.time < first.line.time)) first = head;
    if (!first?.line) return;
    yield first.line;
    first.line = (await first.stream.next()).value;
  }
}
