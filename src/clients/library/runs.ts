import type { RigEvent } from "../../api/client/events.js";
import type { NodeClient } from "../../api/client/node-client.js";
import { followRun, getRun, type RunReport } from "../../api/client/runs.js";
import { runs } from "../../api/verbs/runs.js";
import type { Method, Options } from "./methods.js";

export type RunRequest = Parameters<Method<typeof runs.start>>[0];
export type ResumeRequest = NonNullable<Parameters<Method<typeof runs.resume>>[1]>;
type FollowOptions = Options & { onEvent?: (event: RigEvent) => void };

export interface RunHelpers {
  /** Resolves, without its steps, once the run has ended or waits for a person. */
  follow(id: string, options?: FollowOptions): Promise<RunReport>;
  /** Starts a run and follows it. A run that fails resolves too: look at its `status`. */
  run(request: RunRequest, options?: FollowOptions): Promise<RunReport>;
}

export function runHelpers(client: NodeClient): RunHelpers {
  return {
    async follow(id, options = {}) {
      const run = await getRun(client, id, { ...options, withoutSteps: true });
      return run.status === "running" || options.onEvent ? followRun(client, run, options) : run;
    },

    async run(request, options = {}) {
      const via = { ...options, host: request.host ?? options.host, signal: request.signal ?? options.signal };
      return followRun(client, await runs.start.perform(client, request, via), via);
    },
  };
}
