import { RigError } from "../../api/errors.js";
import type { InboxEntry } from "../../api/gen/rigmesh/v1/messages.js";
import { OPERATOR, triple } from "../../api/names.js";
import { isoTime } from "../../api/rpc.js";
import { InboxRpc, ViewRpc } from "../../api/services.js";
import { type Route, route } from "../../platform/grpc/route.js";
import { type PageSource, pageThrough } from "../../platform/store/paging.js";
import type { Store } from "../../platform/store/store.js";
import type { Identity } from "../hosts/identity.js";
import type { Messages } from "../messages/messages.js";
import { itemsForOperator } from "../queue/attention.js";
import type { Queue } from "../queue/queue.js";
import { dismissFailures, failuresForOperator, stepsForOperator } from "../runs/attention.js";
import type { Engine } from "../runs/engine.js";
import type { Seats } from "../seats/seats.js";

interface Dependencies {
  store: Store;
  self: Identity;
  seats: Seats;
  messages: Messages;
  queue: Queue;
  engine: Engine;
}

function seatsInNeed({ seats, self }: Dependencies): PageSource<InboxEntry> {
  return async () => ({
    rows: (await seats.overview.attention()).map(({ seat, kind, message }) => ({
      id: seat,
      kind: "seat",
      host: self.id,
      at: isoTime(seats.registry.seat(seat)?.since ?? Date.now()),
      from: triple({ seat, host: self.id }),
      body: message,
      action: `rig ${kind === "dead" ? "restart" : "attach"} ${seat}`,
    })),
    next: undefined,
  });
}

export function inboxRoutes(parts: Dependencies): Route[] {
  const { mailbox } = parts.messages;
  const sources: PageSource<InboxEntry>[] = [
    seatsInNeed(parts),
    stepsForOperator(parts.engine, parts.self.id),
    ...itemsForOperator(parts.store.db, parts.queue.itemStore),
    failuresForOperator(parts.engine, parts.self.id),
    (after, limit) => mailbox.unread(after, limit),
  ];
  return [
    route(InboxRpc.list, (request) => pageThrough(sources, request)),
    route(ViewRpc.inbox, (request) => pageThrough(sources.slice(1), request)),
    route(InboxRpc.dismiss, async ({ id }, call) => {
      if (call.caller.seat !== OPERATOR) {
        throw new RigError("unauthorized", "A seat cannot dismiss the operator's mail.", "Run this outside a seat.");
      }
      const failures = await dismissFailures(parts.engine, id);
      return {
        count: id !== undefined && failures > 0 ? failures : failures + (await mailbox.dismiss(id)),
      };
    }),
  ];
}
