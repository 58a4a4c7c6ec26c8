// What the server and the page agree on. The page bundles this file, so it imports only types.

import type { QueueItem } from "../../api/client/items.js";
import type { Listing } from "../../api/client/pages.js";
import type { RunInfo, RunReport, StepInfo } from "../../api/client/runs.js";
import type { ErrorJson } from "../../api/errors.js";
import type { Alert } from "../../api/gen/rigmesh/v1/alerts.js";
import type { HostList } from "../../api/gen/rigmesh/v1/hosts.js";
import type { Mail } from "../../api/gen/rigmesh/v1/messages.js";
import type { Transition } from "../../api/gen/rigmesh/v1/queue.js";
import type { HostMap, PaneText, QueueCounts } from "../../api/gen/rigmesh/v1/views.js";
import type * as VERBS from "../../api/verbs/index.js";

export type ItemLine = Pick<
  QueueItem,
  "qitemId" | "host" | "state" | "priority" | "sourceSession" | "destinationSession" | "tsCreated" | "tsUpdated"
> & { title: string; dueAt: string | undefined };

/** An item of a handoff chain. One whose host is away is known by its id alone. */
export interface ChainLink {
  id: string;
  item?: ItemLine | undefined;
}

export type StepLine = Omit<StepInfo, "config" | "input" | "output"> & { name: string };

/** Everything that the page can follow. Each is asked of one host. */
export interface Views {
  hosts: HostList;
  map: HostMap;
  counts: QueueCounts;
  inbox: Listing<Alert>;
  outbox: Listing<Mail>;
  screen: PaneText;
  messages: Listing<Mail>;
  items: Listing<ItemLine>;
  item: { item: QueueItem; history: Transition[]; chain: ChainLink[] };
  runs: Listing<RunInfo>;
  run: Omit<RunReport, "steps"> & { steps: StepLine[] };
  step: StepInfo | undefined;
}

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
