import { isMergeId } from "../../../api/ids.js";
import { MergeRpc } from "../../../api/services.js";
import { diff, queue } from "../../../api/verbs/index.js";
import { type ItemDetail, rowLimit } from "../protocol.js";
import { chainOf } from "./chain.js";
import { isOf, lineOf, orOurCopy, type ViewsNamed } from "./view.js";

export const ITEM_VIEWS: ViewsNamed<"items" | "item" | "diff"> = {
  items: {
    read: async ({ client, params, options }) => {
      const { state, destination, source, livingOn } = params;
      const which = state === "overdue" ? { overdue: true } : { states: state && state !== "all" ? [state] : [] };
      const query = { ...which, closedToo: state === "all", allRigs: true, destination, source, livingOn };
      const { entries, more } = await queue.list.perform(client, { ...query, limit: rowLimit(params) }, options);
      return { entries: entries.map(lineOf), more };
    },
    touchedBy: (event) => isOf(event, "queue."),
    againMs: (_, { state }) => (state === "overdue" ? 1000 : undefined),
  },
  item: {
    read: async ({ client, params: { id = "" }, options }): Promise<ItemDetail> => {
      const found = await orOurCopy(options, async (via) => {
        // In this order, the item is never older than the history by which the node tells what was seen.
        const history = await queue.transitions.perform(client, { id }, via);
        const item = await queue.show.perform(client, { id }, via);
        return { item, history, readFrom: via.host };
      });
      return { ...found, chain: await chainOf(client, found.item, options) };
    },
    touchedBy: (event) => isOf(event, "queue.", "host."),
    anyHost: true,
    // Its progress follows its seat, and the clock.
    againMs: ({ item }) => item.progress && 2000,
  },
  /** An item's `commit` is a parameter, so that what is drawn is never the diff of an earlier one. */
  diff: {
    read: ({ client, params: { target = "", host }, options }) =>
      isMergeId(target)
        ? client.call(MergeRpc.diff, { id: target }, options)
        : diff.perform(client, { target, host: options.host && host }, options),
    touchedBy: () => false,
    againMs: (_, { commit }) => (commit ? undefined : 3000),
  },
};
