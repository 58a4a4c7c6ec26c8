// What the server and the page agree on. The page bundles this file, so it imports only types.

import type { Digest } from "../../api/client/digest.js";
import type { QueueItem } from "../../api/client/items.js";
import type { Listing } from "../../api/client/pages.js";
import type { RunInfo, RunReport, StepInfo } from "../../api/client/runs.js";
import type { ErrorJson } from "../../api/errors.js";
import type { Alert } from "../../api/gen/rigmesh/v1/alerts.js";
import type { DiffResponse } from "../../api/gen/rigmesh/v1/commits.js";
import type { HostList } from "../../api/gen/rigmesh/v1/hosts.js";
import type { Merge } from "../../api/gen/rigmesh/v1/merges.js";
import type { Mail } from "../../api/gen/rigmesh/v1/messages.js";
import type { Transition } from "../../api/gen/rigmesh/v1/queue.js";
import type { ScheduleInfo } from "../../api/gen/rigmesh/v1/schedules.js";
import type { SeatSummary } from "../../api/gen/rigmesh/v1/seats.js";
import type { TranscriptEntry } from "../../api/gen/rigmesh/v1/transcripts.js";
import type { FateOfMail, HostMap, PaneText, QueueCounts } from "../../api/gen/rigmesh/v1/views.js";
import type * as VERBS from "../../api/verbs/index.js";
import type { UsageChart } from "./usage-chart.js";

export type ItemLine = Pick<
  QueueItem,
  "qitemId" | "host" | "state" | "priority" | "sourceSession" | "destinationSession" | "tsCreated" | "tsUpdated"
> & { title: string; dueAt: string | undefined };

/** An item of a handoff chain. One whose host is away is known only by its id, or by the seat that it went to. */
export interface ChainLink {
  name: string;
  item?: ItemLine | undefined;
}

export type AlertLine = Alert & { version: string };

export interface ItemDetail {
  item: QueueItem;
  history: Transition[];
  chain: ChainLink[];
  /** The host that was asked, if it is not ours. It has only a copy, unless it is the item's own. */
  readFrom: string | undefined;
}

export type StepLine = Omit<StepInfo, "config" | "input" | "output"> & { name: string };

/** Everything that the page can follow. Each is asked of one host. */
export interface Views {
  hosts: HostList;
  map: HostMap;
  counts: QueueCounts;
  /** `tooOld` is for a host whose rigmesh has no alerts: its entries have no choices, and no event tells of them. */
  inbox: Listing<AlertLine> & { tooOld: boolean };
  alerts: AlertLine[];
  fate: FateOfMail;
  seat: { summary: SeatSummary | undefined; held: ItemLine[] };
  conversation: Listing<TranscriptEntry>;
  outbox: Listing<Mail>;
  screen: PaneText;
  messages: Listing<Mail>;
  items: Listing<ItemLine>;
  item: ItemDetail;
  diff: DiffResponse;
  runs: Listing<RunInfo>;
  run: Omit<RunReport, "steps"> & { steps: StepLine[] };
  step: StepInfo | undefined;
  /** `cut` counts the lines that were left out of its middle. */
  log: { lines: string[]; cut: number };
  /** All that are open, in their order, and then the latest to have ended. */
  merges: Listing<Merge>;
  merge: Merge;
  schedules: ScheduleInfo[];
  /** These two are asked of our own host, and cover all. */
  digest: Digest;
  usage: UsageChart;
}

/** What went wrong, and the next step. One that the page makes up has no code. */
export type Refusal = Pick<ErrorJson, "message" | "hint"> & { error?: string };

/** With an `error`, the `value` is the last one known. */
export interface Reading<Value> {
  value?: Value | undefined;
  error?: ErrorJson | undefined;
}

type PathsOnPage<Tree> = {
  [K in keyof Tree & string]: Tree[K] extends { perform: unknown }
    ? Tree[K] extends { onPage?: true }
      ? K
      : never
    : `${K}.${PathsOnPage<Tree[K]>}`;
}[keyof Tree & string];

/** The path of a verb that has a `page`, such as `queue.done`. Its parameters are the verb's inputs. */
export type ActionName = PathsOnPage<typeof VERBS>;

/** What an action's result adds to the fact that it was done. */
export interface Outcome {
  note?: string | undefined;
  /** The id of the item that it made. */
  made?: string;
}

/** How often the server shows that it is there, also if nothing changes. */
export const HEARTBEAT_MS = 5000;

/** For all the files of one action, which the server holds in memory. */
export const MOST_UPLOAD_BYTES = 50 * 2 ** 20;
export const UPLOAD_TOO_LARGE: Refusal = {
  message: "The page takes at most 50 MiB of files at a time.",
  hint: "For more, use `rig queue create --attach`.",
};

const DEFAULT_ROWS = 50;
export const MOST_ROWS = 1000;

export function rowLimit({ limit }: Params): number {
  return Math.min(Math.max(Math.trunc(Number(limit)) || DEFAULT_ROWS, 1), MOST_ROWS);
}

export type Params = Record<string, string | undefined>;

/** `name?a=b`, without the parameters that are unset. */
export function withParams(name: string, params: Params = {}): string {
  const set = Object.entries(params).flatMap(([key, value]) => (value ? [[key, value]] : []));
  return set.length > 0 ? `${name}?${new URLSearchParams(Object.fromEntries(set))}` : name;
}

export function splitParams(text: string): { name: string; params: Params } {
  const [name = "", ...query] = text.split("?");
  return { name, params: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

/** The media type of a file that a browser can draw and cannot run. SVG is not among them. */
export function imageType(name: string): string | undefined {
  const ending = /\.(png|jpe?g|gif|webp|avif)$/i.exec(name)?.[1];
  return ending && `image/${ending.toLowerCase().replace("jpg", "jpeg")}`;
}
