import { oneOf, RigError } from "../../api/errors.js";
import type { Notifier, NotifierName } from "../../api/gen/rigmesh/v1/notify.js";
import { LIMITS } from "../../api/limits.js";
import { checkId } from "../../api/names.js";
import type { Method } from "../../api/rpc.js";
import { NotifyRpc } from "../../api/services.js";
import { type Call, type Route, route } from "../../platform/grpc/route.js";
import type { Alerts } from "../alerts/alerts.js";
import type { Mesh } from "../hosts/mesh.js";
import type { Seats } from "../seats/seats.js";
import { describeDestination, destinationOf } from "./destination.js";
import { matchesCode } from "./follower.js";
import type { Notifications } from "./notifications.js";

interface Dependencies {
  home: string;
  alerts: Alerts;
  mesh: Mesh;
  seats: Seats;
  notifications: Notifications;
}

const DEFAULT_AFTER_MS = 30_000;

export function notifyRoutes({ home, alerts, mesh, seats, notifications }: Dependencies): Route[] {
  /** A seat that could add a notifier could send itself the buttons, and one that could remove it could go unwatched. */
  function forOperators<Request extends NotifierName>(
    method: Method<Request, Notifier>,
    handle: (request: Request, call: Call) => Promise<Notifier>,
  ): Route {
    return route(method, async (request, call, forward) => {
      await seats.registry.requireOperator(call.caller).catch((error) => {
        const { code, hint } = RigError.from(error);
        throw code === "unauthorized" ? new RigError(code, "A seat cannot change or use notifiers.", hint) : error;
      });
      const host = call.peer ? alerts.host : mesh.resolve(request.host ?? alerts.host);
      return host === alerts.host ? handle(request, call) : forward(host);
    });
  }

  function checkCodes(on: string[]): string[] {
    const known = [...alerts.definitions.keys()].sort();
    const patterns = [...new Set(on.map((each) => each.trim()))];
    return patterns.map((each) =>
      known.some((code) => matchesCode(each, code)) ? each : oneOf("code of an alert", each, known),
    );
  }

  return [
    forOperators(NotifyRpc.add, async (request, call) => {
      const name = checkId(request.name);
      const destination = destinationOf(call.peer ? { ...request, directory: undefined } : request, home);
      if (notifications.running.size >= LIMITS.notifiers) {
        const message = `A host can have ${LIMITS.notifiers} notifiers.`;
        throw new RigError("limit_exceeded", message, "Remove one with `rig notify rm`.", { limit: LIMITS.notifiers });
      }
      const row = {
        ...{ name, format: destination.format, target: describeDestination(destination), answers: request.answers },
        ...{ codes: checkCodes(request.on), afterMs: request.afterMs ?? DEFAULT_AFTER_MS },
        ...{ failures: 0, problem: null, retryAt: null, lastSentAt: null, lastTap: null },
      };
      await notifications.add(row, destination);
      return notifications.describe(notifications.require(name));
    }),
    route(NotifyRpc.list, async () => {
      const all = await Promise.all([...notifications.running.values()].map((one) => notifications.describe(one)));
      return { notifiers: all.sort((a, b) => a.name.localeCompare(b.name)) };
    }),
    forOperators(NotifyRpc.remove, async ({ name }) => {
      const removed = await notifications.describe(notifications.require(name));
      await notifications.remove(name);
      return removed;
    }),
    forOperators(NotifyRpc.test, async ({ name }) => {
      const notifier = notifications.require(name);
      await notifier.test();
      return notifications.describe(notifier);
    }),
    route(NotifyRpc.watchAlerts, ({ after }, { signal }) => notifications.feed.watch(after, signal)),
    route(NotifyRpc.readAlerts, async ({ ids }, { peer, signal }) => ({
      ...(await notifications.feed.read(ids, signal)),
      answerable: peer?.manage ?? true,
    })),
  ];
}
