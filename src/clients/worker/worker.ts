import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { attach, takeFiles, WITH_FILES } from "../../api/client/attachments.js";
import { branch, takeChange } from "../../api/client/branches.js";
import { isOutage } from "../../api/client/events.js";
import { itemFrom } from "../../api/client/items.js";
import type { CallOptions, NodeClient } from "../../api/client/node-client.js";
import { userJsonOf } from "../../api/data.js";
import { messageOf, RigError, refusalOnly } from "../../api/errors.js";
import { checkField } from "../../api/fields.js";
import type { Claim, FinishRequest } from "../../api/gen/rigmesh/v1/workers.js";
import { checkSize } from "../../api/limits.js";
import { WorkerRpc } from "../../api/services.js";
import { backoffMs } from "../../base/backoff.js";
import type { Masker } from "../../base/masker.js";
import { AttemptLost, type Job, RunningJob, type SentBack } from "./job.js";

/** What it returns is the item's result. What it throws fails the item. */
export type Handler<Input = unknown> = (job: Job<Input>) => unknown;

export interface WorkOptions {
  /** How many items it works on at once. The default is 1. */
  concurrency?: number | undefined;
  /** How long after this process has died, or has blocked its event loop, its items are offered again. The default is 60. */
  leaseSec?: number | undefined;
  /** Gives an item up if its handler neither returns nor calls `job.heartbeat()` for this long. The default is no limit. */
  heartbeatSec?: number | undefined;
  /** Called with each answer that the node would not take: it came too late, or breaks a schema. */
  onRefused?: ((error: RigError, job: Job) => void) | undefined;
}

type Answer = Partial<Pick<FinishRequest, "resultJson" | "failed" | "note" | "secrets" | "files" | "change">>;

const WAIT_MS = 60_000;
const WEEK_SEC = 7 * 86_400;
/** Renewals also report canceled items, so they are more frequent than the lease needs. */
const RENEW_EVERY_MS = 300;
const RECONNECT = { firstMs: 50, maxMs: 500 };
const NOTE_CHARACTERS = 4000;

function inRange(name: string, value: number, least: number, most: number): number {
  if (value >= least && value <= most) return value;
  throw new RigError("invalid_argument", `${name} cannot be ${value}.`, `Give a number from ${least} to ${most}.`);
}

function failure(thrown: unknown): Answer {
  return { failed: !(thrown instanceof AttemptLost), note: messageOf(thrown).slice(0, NOTE_CHARACTERS) };
}

/** Takes a seat's items and runs a handler on each. It waits out a node that is away, and never starts one. */
export class Worker<Input = unknown> {
  /** Resolves once it has stopped. It rejects if it cannot go on, as when its seat has been deleted. */
  readonly done: Promise<void>;
  readonly #holder = randomUUID();
  readonly #call: CallOptions;
  readonly #leaseMs: number;
  /** From the claim until the node has the answer. */
  readonly #jobs = new Map<RunningJob<Input>, Promise<void>>();
  readonly #stopping = new AbortController();
  #abandoned = false;
  #free: number;
  #wake: (() => void) | undefined;
  #renewal: NodeJS.Timeout | undefined;

  constructor(
    private readonly client: NodeClient,
    seat: string | undefined,
    private readonly handler: Handler<Input>,
    private readonly options: WorkOptions = {},
    /** The seat's, which the node must not store. */
    private readonly masker?: Masker,
  ) {
    this.#free = Math.floor(inRange("concurrency", options.concurrency ?? 1, 1, 100_000));
    this.#leaseMs = Math.ceil(inRange("leaseSec", options.leaseSec ?? 60, 1, WEEK_SEC) * 1000);
    inRange("heartbeatSec", options.heartbeatSec ?? 1, 0.001, WEEK_SEC);
    this.#call = { source: seat, start: false };
    this.done = this.#takeUntilStopped().finally(() => this.#leave());
  }

  /** Takes no more, and resolves once the items in hand are answered. */
  stop(): Promise<void> {
    this.#stopping.abort();
    this.#wake?.();
    return this.done;
  }

  /** Stops at once. The items in hand are aborted and given back, with no attempt lost. */
  abandon(): Promise<void> {
    this.#abandoned = true;
    for (const job of this.#jobs.keys()) job.abort(new Error("The worker is stopping."));
    return this.stop();
  }

  async #takeUntilStopped(): Promise<void> {
    const { signal } = this.#stopping;
    while (!signal.aborted) {
      if (this.#free <= 0) {
        await new Promise<void>((resolve) => {
          this.#wake = resolve;
        });
        continue;
      }
      try {
        const { items } = await this.#retryThroughOutage((again) => {
          const lease = { holder: this.#holder, leaseMs: this.#leaseMs };
          const known = again ? { claims: this.#claims() } : undefined;
          const request = { ...lease, count: this.#free, waitMs: WAIT_MS, known };
          signal.throwIfAborted();
          return this.client.call(WorkerRpc.take, request, { ...this.#call, signal });
        });
        if (!signal.aborted) for (const item of items) this.#begin(itemFrom(item));
      } catch (error) {
        if (!signal.aborted) throw error;
      }
    }
  }

  async #leave(): Promise<void> {
    await Promise.all(this.#jobs.values());
    clearTimeout(this.#renewal);
    // If the node is away, whatever is still claimed lapses with its lease.
    await this.client.call(WorkerRpc.leave, { holder: this.#holder }, this.#call).catch(refusalOnly);
  }

  #begin(item: Job["item"]): void {
    const job = new RunningJob<Input>(item, this.options.heartbeatSec, ({ taskId: task, id }, text) =>
      this.#retryThroughOutage(() => this.client.call(WorkerRpc.log, { task, item: id, text }, this.#call)),
    );
    this.#free--;
    this.#jobs.set(
      job,
      this.#perform(job).finally(() => this.#jobs.delete(job)),
    );
    this.#renewal ??= setTimeout(() => this.#renew(), RENEW_EVERY_MS);
  }

  async #perform(job: RunningJob<Input>): Promise<void> {
    const outcome = await Promise.race([job.aborted, this.#handle(job)]);
    // A job that was canceled or offered again needs no answer.
    const answer = outcome instanceof AttemptLost ? failure(outcome) : outcome instanceof Error ? undefined : outcome;
    const logged = job.end();
    this.#free++;
    this.#wake?.();
    if (logged) await logged;
    const refusal = answer && (await this.#finish(job, answer));
    if (!refusal) return;
    // Another attempt may well give a result that fits.
    if (refusal.code === "schema_mismatch") await this.#finish(job, failure(new AttemptLost(refusal.message)));
    this.options.onRefused?.(refusal, job);
  }

  async #handle(job: RunningJob<Input>): Promise<Answer> {
    // The job must be on record before its handler can stop this worker.
    await undefined;
    try {
      const resultJson = userJsonOf("result", await this.handler(job));
      checkSize("result", resultJson);
      const answer = { resultJson, secrets: this.masker?.secretsInJson(resultJson) ?? [] };
      const { sentBack } = job;
      return sentBack ? { ...answer, ...(await this.#retryThroughOutage(() => this.#take(sentBack))) } : answer;
    } catch (thrown) {
      return failure(thrown);
    }
  }

  async #take(given: SentBack): Promise<Answer> {
    const [paths, ref] = [checkField("attach", attach, given.attach), checkField("branch", branch, given.branch)];
    return {
      change: ref ? await takeChange(this.client, String(ref), this.#call, given.directory) : undefined,
      files: Array.isArray(paths) ? await takeFiles(this.client, paths, this.#call, given.directory) : [],
    };
  }

  /** Resolves to the refusal, if there is one. */
  #finish({ id, attempt }: Job<Input>, answer: Answer): Promise<RigError | undefined> {
    return this.#retryThroughOutage(() =>
      this.client.call(
        WorkerRpc.finish,
        { id, attempt, ...answer },
        answer.change ? { ...this.#call, ...WITH_FILES } : this.#call,
      ),
    ).then(() => undefined, refusalOnly);
  }

  async #renew(): Promise<void> {
    const claims = this.#claims();
    const answer = await this.client.call(WorkerRpc.renew, { claims }, this.#call).catch(() => undefined);
    const ended = new Map(answer?.claims.map(({ id, attempt }) => [id, attempt]));
    for (const job of this.#jobs.keys()) {
      if (ended.get(job.id) === job.attempt) job.abort(new Error(`The claim on ${job.id} has ended.`));
    }
    this.#renewal = this.#jobs.size > 0 ? setTimeout(() => this.#renew(), RENEW_EVERY_MS) : undefined;
  }

  #claims(): Claim[] {
    return [...this.#jobs.keys()].map(({ id, attempt }) => ({ id, attempt }));
  }

  async #retryThroughOutage<T>(call: (again: boolean) => Promise<T>): Promise<T> {
    for (let tries = 0; ; tries++) {
      try {
        return await call(tries > 0);
      } catch (error) {
        if (!isOutage(error) || this.#abandoned) throw error;
        await sleep(backoffMs(RECONNECT, tries + 1));
      }
    }
  }
}
