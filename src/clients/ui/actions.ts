import { callerEnvironment } from "../../api/environment.js";
import { messageOf, RigError } from "../../api/errors.js";
import { parseData } from "../../api/runs.js";
import { InboxRpc, OutboxRpc, SeatRpc } from "../../api/services.js";
import type { Client } from "../core/client.js";
import { SEND_WAIT_MS, send } from "../core/messages.js";
import { changeItem } from "../core/queue.js";
import { cancelRun, resumeRun } from "../core/runs.js";
import type { ActionName, Params } from "./protocol.js";

function outputOf(json: string): unknown {
  try {
    return parseData(json);
  } catch (error) {
    const hint = 'Write text in double quotes, as "approved", or an object, as {"ok": true}.';
    throw new RigError("invalid_argument", `The output is not JSON: ${messageOf(error)}`, hint);
  }
}

/**
 * All that the page can do. `host` is unset for our own. A missing `id` becomes "", which is refused: unset, it would
 * mean every message.
 */
export const PERFORM: Record<ActionName, (client: Client, params: Params) => Promise<unknown>> = {
  send: (client, { host, id, seat = "", text = "", raw }) =>
    send(client, seat, text, { host, id, raw: raw !== undefined, waitMs: 0 }),
  dismiss: (client, { host, id = "" }) => client.call(InboxRpc.dismiss, { id }, { host }),
  release: (client, { host }) => client.call(OutboxRpc.release, {}, { host }),
  recall: (client, { host, id = "" }) => client.call(OutboxRpc.cancel, { id, waitMs: SEND_WAIT_MS }, { host }),
  restart: async (client, { host, seat }) => {
    const env = host ? {} : callerEnvironment(client.env);
    const { outcome, detail } = await client.call(SeatRpc.restart, { seat, env }, { host });
    if (outcome !== "failed") return;
    throw new RigError("seat_not_running", `${seat} did not start: ${detail}`, "Its pane may show why.");
  },
  done: (client, { host, id = "", text }) => changeItem(client, id, { verb: "done", note: text }, { host }),
  resolve: (client, { host, id = "", text }) => changeItem(client, id, { verb: "resolve", note: text }, { host }),
  "cancel-item": (client, { host, id = "" }) => changeItem(client, id, { verb: "update", state: "canceled" }, { host }),
  resume: (client, { host, id = "", from, step, text, skip }) => {
    const output = text === undefined ? undefined : outputOf(text);
    return resumeRun(client, id, { from, step, output, skip: skip !== undefined }, { host });
  },
  "cancel-run": (client, { host, id = "" }) => cancelRun(client, id, { host }),
};
