import { alertPrefix, isAlertId } from "../../api/alerts.js";
import { RigError } from "../../api/errors.js";
import type { AnswerRequest } from "../../api/gen/rigmesh/v1/alerts.js";
import { OPERATOR, splitTriple } from "../../api/names.js";
import { needsManage } from "../../api/remote.js";
import { InboxRpc } from "../../api/services.js";
import { type Call, type Route, route } from "../../platform/grpc/route.js";
import type { Alerts } from "../alerts/alerts.js";
import { answerAlert } from "../alerts/answer.js";
import { DISMISS } from "../alerts/definition.js";
import { listAlerts, loadAlerts } from "../alerts/list.js";
import type { Mesh } from "../hosts/mesh.js";
import { MAIL } from "../messages/alerts.js";
import type { Messages } from "../messages/messages.js";
import { type FailureAlerts, RUN_FAILED } from "../runs/failure-alerts.js";
import type { Seats } from "../seats/seats.js";

interface Dependencies {
  alerts: Alerts;
  mesh: Mesh;
  seats: Seats;
  messages: Messages;
  failures: FailureAlerts;
}

export function inboxRoutes({ alerts, mesh, seats, messages, failures }: Dependencies): Route[] {
  const self = alerts.host;

  /** The host whose alerts' ids begin as this one does. */
  function hostOfAlert(id: string): string | undefined {
    const hosts = [self, ...mesh.registry.all().map((peer) => peer.id)];
    return isAlertId(id) ? hosts.find((host) => id.startsWith(alertPrefix(host))) : undefined;
  }

  /** Which host has the alert, and what it is called there. A seat's name means this host's seat, if it has one. */
  function locate({ id, host }: AnswerRequest): { id: string; host: string } {
    const { seat, host: suffix } = splitTriple(id);
    if (suffix !== undefined) return { id: seat, host: mesh.locate({ seat, suffix, host }, "allowed").host };
    if (host !== undefined) return { id, host: mesh.resolve(host) };
    const placed = seats.layouts.hostOf(id);
    if (placed !== undefined) return { id, host: placed };
    const elsewhere = seats.registry.find(id) ? [] : mesh.namesakes({ seat: id });
    if (elsewhere.length > 1) {
      const hint = `Add --host with one of: ${elsewhere.join(", ")}.`;
      throw new RigError("invalid_argument", `More than one host has a seat ${id}.`, hint);
    }
    return { id, host: hostOfAlert(id) ?? elsewhere[0] ?? self };
  }

  async function checkMayAnswer({ caller, peer }: Call): Promise<void> {
    if (peer && !peer.manage) throw needsManage(self, peer.id);
    await seats.registry.requireOperator(caller);
  }

  /** A peer may dismiss mail and failed runs without `manage`, since that changes no work. */
  async function dismiss(typed: string | undefined, call: Call): Promise<number> {
    const [alert] = await loadAlerts(alerts.store.db, typed === undefined ? [] : [typed]);
    if (alert && alert.code !== MAIL && alert.code !== RUN_FAILED) {
      await checkMayAnswer(call);
      await answerAlert(alerts, { id: alert.id, choice: DISMISS.id, env: {} }, call.caller);
      return 1;
    }
    const id = alert?.subject ?? typed;
    const runs = await failures.dismiss(id);
    return id !== undefined && runs > 0 ? runs : runs + (await messages.mailbox.dismiss(id));
  }

  return [
    route(InboxRpc.list, (request) => listAlerts(alerts, request)),
    route(InboxRpc.answer, async (request, call, forward) => {
      await checkMayAnswer(call);
      const { id, host } = call.peer ? { id: request.id, host: self } : locate(request);
      if (host !== self) return forward(host, { ...request, id, host: undefined, env: {} });
      return answerAlert(alerts, { ...request, id, env: call.peer ? {} : request.env }, call.caller);
    }),
    route(InboxRpc.dismiss, async ({ id }, call, forward) => {
      if (call.caller.seat !== OPERATOR)
        throw new RigError("unauthorized", "A seat cannot dismiss the operator's mail.", "Run this outside a seat.");
      if (!call.peer) await seats.registry.requireOperator(call.caller);
      const host = (!call.peer && id && hostOfAlert(id)) || self;
      return host === self ? { count: await dismiss(id, call) } : forward(host);
    }),
  ];
}
