import { type ErrorJson, RigError, refusalOnly } from "../../api/errors.js";
import type { Receipt } from "../../api/gen/rigmesh/v1/messages.js";
import { mintMessageId } from "../../api/ids.js";
import { checkSize } from "../../api/limits.js";
import { MessageRpc } from "../../api/services.js";
import { targetOf } from "../../api/targets.js";
import type { Client } from "./client.js";
import { allHostIds } from "./hosts.js";

export const SEND_WAIT_MS = 2000;
const VERIFY_WAIT_MS = 20_000;

export interface SendOptions {
  host?: string | undefined;
  source?: string | undefined;
  /** Makes a repeat of the same message harmless. */
  id?: string | undefined;
  /** Waits longer, and also for a message that is held or queued. */
  verify?: boolean | undefined;
  /** How long to wait for the delivery; with 0 the call returns once the message is stored. */
  waitMs?: number | undefined;
}

export interface Sent {
  /** Whether it is delivered or safely on its way. */
  ok: boolean;
  id: string;
  sessionName: string;
  host: string;
  status: string;
  reason?: string;
  /** Linked hosts with a seat of the same name, if the target named no host. */
  namesakes?: string[];
}

export type Refused = ErrorJson & { ok: false; sessionName: string; host: string | undefined; status: "failed" };

export interface SentToMany {
  total: number;
  sent: number;
  failed: number;
  results: Array<Sent | Refused>;
}

function patience({ verify, waitMs }: SendOptions): { verify: boolean | undefined; waitMs: number } {
  return { verify, waitMs: waitMs ?? (verify ? VERIFY_WAIT_MS : SEND_WAIT_MS) };
}

function sentFrom({ id, sessionName, host, status, reason, namesakes }: Receipt): Sent {
  const ok = status !== "failed" && status !== "canceled";
  return { ok, id, sessionName, host, status, ...(reason && { reason }), ...(namesakes.length > 0 && { namesakes }) };
}

function refused(sessionName: string, host: string | undefined, error: RigError): Refused {
  return { ...error.toJSON(), ok: false, sessionName, host, status: "failed" };
}

function summarize(results: Array<Sent | Refused>): SentToMany {
  const sent = results.filter(({ ok }) => ok).length;
  return { total: results.length, sent, failed: results.length - sent, results };
}

/** `to` is `seat@rig` or `seat@rig@host`. */
export async function send(
  client: Client,
  to: string,
  body: string,
  options: SendOptions & { raw?: boolean | undefined } = {},
): Promise<Sent> {
  checkSize("message", body);
  const request = {
    id: options.id ?? mintMessageId(),
    target: targetOf(to, options.host),
    body,
    raw: options.raw,
    ...patience(options),
  };
  return sentFrom(await client.call(MessageRpc.send, request, { source: options.source }));
}

/** A separate message for each target. One that is refused does not stop the others. */
export async function sendToEach(
  client: Client,
  targets: string[],
  body: string,
  options: SendOptions & { raw?: boolean | undefined },
): Promise<SentToMany> {
  checkSize("message", body);
  const sending = [...new Set(targets)].map((to, index) =>
    send(client, to, body, { ...options, id: options.id && `${options.id}.${index + 1}` }).catch((error) =>
      refused(to, options.host, ownFault(error)),
    ),
  );
  return summarize(await Promise.all(sending));
}

export interface BroadcastOptions extends SendOptions {
  rig?: string | undefined;
  pod?: string | undefined;
  allHosts?: boolean | undefined;
}

/** Reaches every agent seat in scope but the sender. A host that is away gets it when it returns. */
export async function broadcast(client: Client, body: string, options: BroadcastOptions = {}): Promise<SentToMany> {
  checkSize("message", body);
  const { rig, pod, source, id = mintMessageId() } = options;
  const ask = async (id: string, host: string | undefined): Promise<Sent[]> =>
    (
      await client.call(MessageRpc.broadcast, { id, host, rig, pod, body, ...patience(options) }, { source })
    ).receipts.map(sentFrom);
  if (!options.allHosts) return summarize(await ask(id, options.host));

  const hosts = await allHostIds(client);
  const outcomes = await Promise.all(hosts.map((host) => ask(`${id}.${host}`, host).catch(ownFault)));
  if (outcomes.every((outcome) => outcome instanceof RigError)) throw outcomes[0];
  return summarize(
    outcomes.flatMap((outcome, index): Array<Sent | Refused> => {
      if (!(outcome instanceof RigError)) return outcome;
      // A rig or pod need not be on every host.
      return outcome.code.startsWith("unknown_destination") ? [] : [refused("broadcast", hosts[index], outcome)];
    }),
  );
}

/** A refusal that concerns one target. If our own node is away, the whole command fails. */
function ownFault(thrown: unknown): RigError {
  const error = refusalOnly(thrown);
  if (error.code === "node_unreachable" || error.code === "database_unavailable") throw error;
  return error;
}
