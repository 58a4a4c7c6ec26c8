import { isMergeOpen } from "../../../api/client/merges.js";
import { MergeRpc } from "../../../api/services.js";
import { digest, merges, schedule } from "../../../api/verbs/index.js";
import { rowLimit } from "../protocol.js";
import { isOf, orOurCopy, type ViewsNamed } from "./view.js";

export const TEAM_VIEWS: ViewsNamed<"merges" | "merge" | "schedules" | "digest"> = {
  merges: {
    read: async ({ client, params, options }) => {
      const limit = rowLimit(params);
      const entries = await merges.list.perform(client, { limit: limit + 1 }, options);
      return { entries, more: entries.filter((entry) => !isMergeOpen(entry)).length > limit };
    },
    touchedBy: (event) => isOf(event, "merge.", "host."),
    // Our host's list has the entries of its rigs' homes too.
    anyHost: true,
  },
  merge: {
    read: ({ client, params: { id }, options }) => orOurCopy(options, (via) => client.call(MergeRpc.show, { id }, via)),
    touchedBy: (event, { id }) => event.subject === id,
    anyHost: true,
  },
  schedules: {
    read: ({ client, options }) => schedule.list.perform(client, {}, options),
    touchedBy: (event) => isOf(event, "schedule.", "rig.", "move."),
    // A clock that steps back changes the next times with no event.
    againMs: () => 10_000,
  },
  digest: {
    read: ({ client, params: { since }, options }) => digest.perform(client, { since }, options),
    touchedBy: (event) => !isOf(event, "message.", "state.", "queue.created", "queue.claimed"),
    anyHost: true,
    // Its window moves on, and spending is no event.
    againMs: () => 10_000,
  },
};
