import * as z from "zod/v4";
import { RigError, refusalOnly } from "../../../api/errors.js";
import { MIB } from "../../../api/limits.js";
import { PRIORITIES } from "../../../api/vocabulary.js";
import { checkRun, followRun, getRun, type RunReport, startRun } from "../../core/runs.js";
import { flag, host, type Tool, text, tool, waitSeconds } from "../tool.js";

const DEFAULT_WAIT_SECONDS = 45;

function brief({ id, name, status, outputs, error, hint, duration_ms }: RunReport): object {
  const answer = { id, name, status, outputs, error, hint, duration_ms };
  if (status === "running") return { ...answer, hint: "Call rig_run with this id to wait for its end." };
  if (JSON.stringify(outputs).length <= MIB) return answer;
  return { ...answer, outputs: null, hint: `The outputs are over 1 MiB. Save them with \`rig get ${id} --json\`.` };
}

export const runTools: Tool[] = [
  tool({
    name: "rig_run",
    description:
      "Run a workflow file and give its outputs. If it is still running after the wait, call again with its id.",
    effect: "runs",
    input: {
      file: text("The workflow file's path, on the host that runs it").optional(),
      input: z.record(z.string(), z.unknown()).optional().describe("Its inputs by name"),
      priority: z.enum(PRIORITIES).optional(),
      dry_run: flag("Check the file and the input, and run nothing"),
      id: text("Instead of a file: a run to go on waiting for").optional(),
      wait_seconds: waitSeconds.default(DEFAULT_WAIT_SECONDS).describe("How long to wait for its end"),
      host,
    },
    run: async ({ file, input, priority, dry_run, id, wait_seconds, host }, { client, signal }) => {
      const request = file === undefined || id !== undefined ? undefined : { file, input, priority };
      if (!request && (id === undefined || (file ?? input ?? priority ?? dry_run) !== undefined)) {
        const hint = "Give `file` to start a run, or `id` alone to wait for one.";
        throw new RigError("invalid_argument", "These arguments do not name one run.", hint);
      }
      if (request && dry_run) return { valid: true, ...(await checkRun(client, request, { host })) };
      const look = (runId: string): Promise<RunReport> => getRun(client, runId, { host, withoutSteps: true });
      const run = request ? await startRun(client, request, { host }) : await look(id ?? "");
      if (run.status === "running" && wait_seconds > 0) {
        const waited = new AbortController();
        const timer = setTimeout(() => waited.abort(), wait_seconds * 1000);
        // The run goes on whatever ends the wait, and the agent needs its id.
        await followRun(client, run, { host, signal: AbortSignal.any([signal, waited.signal]) }).catch(refusalOnly);
        clearTimeout(timer);
      }
      return brief(await look(run.id));
    },
  }),
];
