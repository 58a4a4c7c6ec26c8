// The thread on which users' code runs when it is too slow for the node's own.
import { parentPort } from "node:worker_threads";
import { RigError } from "../../api/errors.js";
import { LIMITS } from "../../api/limits.js";
import { parseJson, stringifyJson } from "../../base/json.js";
import { SCHEMA_JOB } from "../files/user-schema.js";
import { JSON_PATH_JOB } from "../templates/json-path.js";
import { TEMPLATE_JOB } from "../templates/render.js";
import { type Job, withDeadline } from "./deadline.js";
import { type JobOutcome, tooSlow } from "./job-thread.js";

const JOBS: Job<unknown, unknown>[] = [SCHEMA_JOB, TEMPLATE_JOB, JSON_PATH_JOB];

function outcomeOf(job: Job<unknown, unknown>, input: unknown): JobOutcome {
  try {
    job.load();
    return withDeadline(LIMITS.userCodeMs, () => job.run(input)) ?? { failure: tooSlow(job.name).toJSON() };
  } catch (error) {
    return { failure: RigError.from(error).toJSON() };
  }
}

parentPort?.on("message", ({ name, inputJson }: { name: string; inputJson: string }) => {
  for (const job of JOBS)
    if (job.name === name) parentPort?.postMessage(stringifyJson(outcomeOf(job, parseJson(inputJson))));
});
