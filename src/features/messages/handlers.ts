import { MessageRpc } from "../../api/services.js";
import { checkBareSeat } from "../../api/targets.js";
import { type Route, route } from "../../platform/grpc/route.js";
import { pageThrough } from "../../platform/store/paging.js";
import type { Identity } from "../hosts/identity.js";
import type { Messages } from "./messages.js";
import type { Send } from "./raw-answers.js";

export function messageRoutes({
  messages: { sender, mailbox },
  send,
  self,
}: {
  messages: Messages;
  send: Send;
  self: Identity;
}): Route[] {
  return [
    route(MessageRpc.send, (request, call) => send(request, call.caller, () => call.signal)),
    route(MessageRpc.broadcast, async (request, call) => ({
      receipts: await sender.broadcast(request, call.caller, () => call.signal),
    })),
    route(MessageRpc.history, (request, { peer }) => {
      // A peer is not told what this host has sent to a third.
      const to = { seat: checkBareSeat(request.seat, self.id), host: (!peer && request.host) || self.id };
      return pageThrough([(before, limit) => mailbox.history(to, before, limit)], request);
    }),
  ];
}
