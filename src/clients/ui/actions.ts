import { parseUserJson } from "../../api/data.js";
import { RigError } from "../../api/errors.js";
import { answer, dismiss, outbox, queue, restart, runs, send } from "../../api/verbs/index.js";
import type { Client } from "../core/client.js";
import type { ActionName, Params } from "./protocol.js";

/**
 * All that the page can do. `host` is unset for our own. A missing `id` becomes "", which is refused: unset, it would
 * mean every message.
 */
export const PERFORM: Record<ActionName, (client: Client, params: Params) => Promise<unknown>> = {
  send: (client, { host, id, seat = "", text = "", raw }) =>
    send.perform(client, { to: seat, text, host, id, raw: raw !== undefined, waitMs: 0 }),
  dismiss: (client, { host, id = "" }) => dismiss.perform(client, { id, host }),
  answer: (client, { host, id = "", choice = "", text }) => answer.perform(client, { id, choice, text, host }),
  recall: (client, { host, id = "" }) => outbox.cancel.perform(client, { id, host }),
  restart: async (client, { host, seat = "" }) => {
    const { outcome, detail } = await restart.perform(client, { seat, host });
    if (outcome !== "failed") return;
    throw new RigError("seat_not_running", `${seat} did not start: ${detail}`, "Its pane may show why.");
  },
  done: (client, { host, id = "", text }) => queue.done.perform(client, { id, note: text, host }),
  resolve: (client, { host, id = "", text = "" }) => queue.resolve.perform(client, { id, decision: text, host }),
  "cancel-item": (client, { host, id = "" }) => queue.cancel.perform(client, { id, host }),
  resume: (client, { host, id = "", from, step, text, skip }) => {
    const output = text === undefined ? undefined : parseUserJson("output", text);
    return runs.resume.perform(client, { id, from, step, output, skip: skip !== undefined, host });
  },
  "cancel-run": (client, { host, id = "" }) => runs.cancel.perform(client, { id, host }),
};
