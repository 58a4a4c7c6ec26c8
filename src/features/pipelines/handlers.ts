import { mintRunId } from "../../api/ids.js";
import { checkId } from "../../api/names.js";
import { PipelineRpc } from "../../api/services.js";
import { type Route, route } from "../../platform/grpc/route.js";
import type { Seats } from "../seats/seats.js";
import type { Pipelines } from "./pipelines.js";

export function pipelineRoutes({ pipelines, seats }: { pipelines: Pipelines; seats: Seats }): Route[] {
  return [
    // A known rig goes before a folder of the same name.
    route(PipelineRpc.identify, (request) =>
      seats.registry.rig(request.target) ? { kind: "rig", file: "" } : pipelines.identify(request),
    ),
    route(PipelineRpc.check, (request) => pipelines.check(request)),
    route(PipelineRpc.up, (request, { caller: { seat, host } }) =>
      pipelines.up({ ...request, id: checkId(request.id || mintRunId()) }, { seat, host }),
    ),
    route(PipelineRpc.status, (request) => pipelines.status(request)),
    route(PipelineRpc.restart, (request) => pipelines.restart(request)),
    route(PipelineRpc.down, (request) => pipelines.down(request)),
  ];
}
