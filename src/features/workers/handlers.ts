import { WorkerRpc } from "../../api/services.js";
import { type Route, route } from "../../platform/grpc/route.js";
import type { Store } from "../../platform/store/store.js";
import { checkFiles } from "../attachments/files.js";
import type { Branches } from "../queue/branches.js";
import { moveAnswerCommits } from "../queue/call-commits.js";
import type { Queue } from "../queue/queue.js";
import type { Workers } from "./workers.js";

export function workerRoutes(parts: { workers: Workers; queue: Queue; branches: Branches; store: Store }): Route[] {
  const { workers, queue } = parts;
  const receipt = (): object => ({});
  return [
    route(WorkerRpc.take, async (request, call) => ({
      items: (await workers.take(request, call.caller, call.signal)).map(queue.itemStore.present),
    })),
    route(WorkerRpc.renew, ({ claims }, call) => {
      queue.itemStore.requireMember(call.caller.seat);
      return { claims: workers.leases.renew(claims) };
    }),
    route(WorkerRpc.finish, async (request, call) => {
      request.files = checkFiles(request.files) ?? [];
      queue.itemStore.attachments.checkTaken(request.files);
      if (request.change) request.change = await moveAnswerCommits(parts, request, request.change, call);
      return workers.finish(request, call.caller).then(receipt);
    }),
    route(WorkerRpc.leave, ({ holder }, call) => workers.leave(holder, call.caller).then(receipt)),
    route(WorkerRpc.log, (request, call) => workers.log(request, call.caller).then(receipt)),
  ];
}
