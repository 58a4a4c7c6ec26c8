import type { Client } from "../core/client.js";
import type { RigEvent } from "../core/events.js";
import {
  cancelRun,
  followRun,
  getRun,
  listRuns,
  type ResumeRequest,
  type RunInfo,
  type RunOptions,
  type RunReport,
  type RunRequest,
  resumeRun,
  startRun,
} from "../core/runs.js";

type FollowOptions = RunOptions & { onEvent?: (event: RigEvent) => void };

export class RunLibrary {
  constructor(private readonly client: Client) {}

  /** Resolves once the run is stored. */
  start(request: RunRequest, options?: RunOptions): Promise<RunInfo & { warnings: string[] }> {
    return startRun(this.client, request, options);
  }

  /** Resolves, without its steps, once the run has ended or waits for a person. */
  async follow(id: string, options: FollowOptions = {}): Promise<RunReport> {
    const run = await getRun(this.client, id, { ...options, withoutSteps: true });
    return run.status === "running" || options.onEvent ? followRun(this.client, run, options) : run;
  }

  /** Starts a run and follows it. A run that fails resolves too: look at its `status`. */
  async run(request: RunRequest, options?: FollowOptions): Promise<RunReport> {
    return followRun(this.client, await this.start(request, options), options);
  }

  get(id: string, options?: RunOptions): Promise<RunReport> {
    return getRun(this.client, id, options);
  }

  /** Newest first. */
  async list(
    { limit = 100, status }: { limit?: number; status?: string } = {},
    options?: RunOptions,
  ): Promise<RunInfo[]> {
    return (await listRuns(this.client, { limit, status }, options)).entries;
  }

  resume(id: string, request?: ResumeRequest, options?: RunOptions): Promise<RunInfo> {
    return resumeRun(this.client, id, request, options);
  }

  cancel(id: string, options?: RunOptions): Promise<RunInfo> {
    return cancelRun(this.client, id, options);
  }
}
