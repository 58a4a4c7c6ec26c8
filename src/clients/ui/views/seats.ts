import { collectPages } from "../../../api/client/pages.js";
import { parseSeat } from "../../../api/names.js";
import { MessageRpc, SeatRpc, ViewRpc } from "../../../api/services.js";
import { queue, transcript } from "../../../api/verbs/index.js";
import { rowLimit } from "../protocol.js";
import { isOf, lineOf, type ViewsNamed, WAIT_MS } from "./view.js";

// What an agent writes and spends is in its own files, and makes no event.
export const SEAT_VIEWS: ViewsNamed<"seat" | "screen" | "conversation" | "messages"> = {
  seat: {
    read: async ({ client, params: { seat = "" }, options }) => {
      const { seats } = await client.call(SeatRpc.listSeats, { rig: parseSeat(seat).rig }, options);
      const summary = seats.find((each) => each.canonicalSessionName === seat);
      const held = (summary?.heldItems ?? []).map((id) => queue.show.perform(client, { id }, options));
      return { summary, held: (await Promise.all(held)).map(lineOf) };
    },
    touchedBy: (event, { seat = "" }) =>
      event.subject === seat || (isOf(event, "queue.") && event.dataJson.includes(seat)),
    againMs: () => 2000,
  },
  screen: {
    read: ({ client, params: { seat }, options }, last) =>
      client.call(ViewRpc.screen, { seat, version: last?.version, waitMs: WAIT_MS }, options),
  },
  conversation: {
    read: async ({ client, params, options }) => {
      const query = { seat: params.seat ?? "", host: params.host, entries: true, tail: rowLimit(params) };
      const { entries = [], earlier } = await transcript.perform(client, query, options);
      // A transcript of screens is one entry, cut by its lines.
      const full = entries.some(({ kind, text }) => kind === "screen" && text.split("\n").length >= query.tail);
      return { entries, more: full || earlier !== undefined };
    },
    touchedBy: (event, { seat }) => event.subject === seat,
    againMs: () => 700,
  },
  /** With `at`, what this host has sent to the seat on that one. */
  messages: {
    read: ({ client, params, options }) =>
      collectPages(rowLimit(params), (page) =>
        client.call(MessageRpc.history, { ...page, seat: params.seat, host: params.at }, options),
      ),
    touchedBy: (event, { seat = "" }) =>
      event.subject === seat || event.dataJson.includes(seat) || isOf(event, "host."),
  },
};
