import { WorkerRpc } from "../../api/services.js";
import { type Route, route } from "../../platform/grpc/route.js";
import type { Queue } from "../queue/queue.js";
import type { Workers } from "./workers.js";

export function workerRoutes({ workers, queue }: { workers: Workers; queue: Queue }): Route[] {
  const receipt = (): object => ({});
  return [
    route(WorkerRpc.take, async (request, call) => ({
      items: (await workers.take(request, call.caller, call.signal)).map(queue.itemStore.present),
    })),
    route(WorkerRpc.renew, ({ claims }, call) => {
      queue.itemStore.requireMember(call.caller.seat);
      return { claims: workers.leases.renew(claims) };
    }),
    route(WorkerRpc.finish, (request, call) => workers.finish(request, call.caller).then(receipt)),
    route(WorkerRpc.leave, ({ holder }, call) => workers.leave(holder, call.caller).then(receipt)),
    route(WorkerRpc.log, (request, call) => workers.log(request, call.caller).then(receipt)),
  ];
}
