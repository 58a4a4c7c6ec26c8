import { type ErrorJson, type RigError, refusalOnly } from "../errors.js";
import type { Receipt } from "../gen/rigmesh/v1/messages.js";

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

export function sentFrom({ id, sessionName, host, status, reason, namesakes }: Receipt): Sent {
  const ok = status !== "failed" && status !== "canceled";
  return { ok, id, sessionName, host, status, ...(reason && { reason }), ...(namesakes.length > 0 && { namesakes }) };
}

export function refused(sessionName: string, host: string | undefined, error: RigError): Refused {
  return { ...error.toJSON(), ok: false, sessionName, host, status: "failed" };
}

export function summarize(results: Array<Sent | Refused>): SentToMany {
  const sent = results.filter(({ ok }) => ok).length;
  return { total: results.length, sent, failed: results.length - sent, results };
}

/** A refusal that concerns one target. If our own node is away, the whole command fails. */
export function targetRefusal(thrown: unknown): RigError {
  const error = refusalOnly(thrown);
  if (error.code === "node_unreachable" || error.code === "database_unavailable") throw error;
  return error;
}
