import type { CallOptions } from "../../api/client/node-client.js";
import { collectPages } from "../../api/client/pages.js";
import { getRun } from "../../api/client/runs.js";
import type { Event } from "../../api/gen/rigmesh/v1/events.js";
import { HostRpc, InboxRpc, MessageRpc, ViewRpc } from "../../api/services.js";
import { outbox, queue, runs } from "../../api/verbs/index.js";
import type { Client } from "../core/client.js";
import { chainOf, lineOf } from "./chain.js";
import type { Params, Views } from "./protocol.js";

export interface Asking {
  client: Client;
  params: Params;
  options: CallOptions;
}

export interface View<Value> {
  read(asking: Asking, last: Value | undefined): Promise<Value>;
  /** Whether an event of its host may have changed it. A view without this waits for a change inside `read`. */
  touchedBy?(event: Event, params: Params): boolean;
  /** Events of every host count, not only of its own. */
  anyHost?: boolean;
  /** Whether it is about to change with no event to say so. */
  settling?(value: Value): boolean;
}

const WAIT_MS = 30_000;
const DEFAULT_ROWS = 50;
const MOST_ROWS = 1000;

function rows({ limit }: Params): number {
  return Math.min(Math.max(Math.trunc(Number(limit)) || DEFAULT_ROWS, 1), MOST_ROWS);
}

function isOf({ kind }: Event, ...prefixes: string[]): boolean {
  return prefixes.some((prefix) => kind.startsWith(prefix));
}

const aboutRun = (event: Event, { id }: Params): boolean => event.subject === id;

export const VIEWS: { [Name in keyof Views]: View<Views[Name]> } = {
  hosts: {
    read: ({ client, options }) => client.call(HostRpc.list, {}, options),
    touchedBy: (event) => isOf(event, "host.", "message.", "queue."),
    // A peer's acknowledgement is not an event.
    settling: ({ hosts }) => hosts.some(({ status, backlog }) => status === "up" && backlog > 0),
  },
  map: {
    read: ({ client, options }, last) => client.call(ViewRpc.map, { version: last?.version, waitMs: WAIT_MS }, options),
  },
  screen: {
    read: ({ client, params: { seat }, options }, last) =>
      client.call(ViewRpc.screen, { seat, version: last?.version, waitMs: WAIT_MS }, options),
  },
  counts: {
    read: ({ client, options }) => client.call(ViewRpc.counts, {}, options),
    touchedBy: (event) => isOf(event, "queue.", "rig."),
  },
  inbox: {
    read: ({ client, params, options }) =>
      collectPages(rows(params), (page) => client.call(InboxRpc.list, page, options)),
    touchedBy: (event) => isOf(event, "alert."),
  },
  outbox: {
    read: ({ client, params, options }) => outbox.list.perform(client, { limit: rows(params) }, options),
    touchedBy: (event) => isOf(event, "message.", "queue.", "host.", "seat."),
    anyHost: true,
  },
  messages: {
    read: ({ client, params, options }) =>
      collectPages(rows(params), (page) => client.call(MessageRpc.history, { ...page, seat: params.seat }, options)),
    touchedBy: (event, { seat = "" }) => event.subject === seat || event.dataJson.includes(seat),
  },
  items: {
    read: async ({ client, params, options }) => {
      const { state, destination, source } = params;
      const which = state === "overdue" ? { overdue: true } : { states: state && state !== "all" ? [state] : [] };
      const query = { ...which, closedToo: state === "all", allRigs: true, destination, source, limit: rows(params) };
      const { entries, more } = await queue.list.perform(client, query, options);
      return { entries: entries.map(lineOf), more };
    },
    touchedBy: (event) => isOf(event, "queue."),
  },
  item: {
    read: async ({ client, params: { id = "" }, options }) => {
      const [item, history] = await Promise.all([
        queue.show.perform(client, { id }, options),
        queue.transitions.perform(client, { id }, options),
      ]);
      return { item, history, chain: await chainOf(client, item, options) };
    },
    touchedBy: (event) => isOf(event, "queue.", "host."),
    anyHost: true,
  },
  runs: {
    read: ({ client, params, options }) =>
      runs.list.perform(client, { limit: rows(params), status: params.status }, options),
    touchedBy: (event) => isOf(event, "run."),
  },
  run: {
    read: async ({ client, params: { id = "" }, options }) => {
      const run = await getRun(client, id, options);
      const steps = Object.entries(run.steps).map(([name, { config, input, output, ...step }]) => ({ name, ...step }));
      return { ...run, steps };
    },
    touchedBy: aboutRun,
  },
  step: {
    read: async ({ client, params: { id = "", step = "" }, options }) =>
      (await getRun(client, id, { ...options, step })).steps[step],
    touchedBy: aboutRun,
  },
};
