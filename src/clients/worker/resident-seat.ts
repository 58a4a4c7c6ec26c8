import { setTimeout as sleep } from "node:timers/promises";
import type { NodeClient } from "../../api/client/node-client.js";
import { messageOf } from "../../api/errors.js";
import { mintMessageId } from "../../api/ids.js";
import { OPERATOR } from "../../api/names.js";
import { MessageRpc } from "../../api/services.js";
import type { ResidentWorker } from "../../api/work.js";
import { backoffMs } from "../../base/backoff.js";
import { Masker, secretsIn } from "../../base/masker.js";
import { AttemptLost, type Job } from "./job.js";
import { PaneScreen } from "./pane-screen.js";
import type { PaneShell } from "./pane-shell.js";
import { Program } from "./program.js";
import { Worker } from "./worker.js";

/** This matters only if the supervisor itself is killed: it notices a program's death at once. */
const LEASE_SEC = 15;
const BACKOFF = { firstMs: 100, maxMs: 30_000 };
/** A program that lived this long, or that answered, starts its backoff afresh. */
const HEALTHY_MS = 60_000;
/** One that died without ever answering must stay up this long before it gets an item, or it would ruin them all. */
const PROBATION_MS = 1000;
const IDLE_DEATHS_BEFORE_TELLING = 3;

/** Keeps the program of one `runtime: worker` seat running, and gives it items. */
export class ResidentSeat {
  readonly #masker: Masker;
  readonly #screen: PaneScreen;
  #program: Program | undefined;
  #worker: Worker | undefined;

  constructor(
    private readonly client: NodeClient,
    private readonly spec: ResidentWorker,
    private readonly shell: PaneShell,
  ) {
    this.#masker = new Masker(secretsIn(spec.env));
    this.#screen = new PaneScreen(spec.pane.tty);
  }

  /** Resolves once the seat is stopped or cannot go on, its program has ended, and its item is given back. */
  async run(): Promise<void> {
    this.shell.stopping.addEventListener("abort", () => this.#abandon());
    try {
      await this.#keepRunning();
    } catch (error) {
      if (!this.shell.stopping.aborted) this.#log(`rigmesh: ${messageOf(error)}`);
    }
    await this.#abandon();
    this.#screen.close();
  }

  #abandon(): Promise<unknown> {
    return Promise.allSettled([this.#worker?.abandon(), this.#program?.end()]);
  }

  async #keepRunning(): Promise<void> {
    const signal = this.shell.stopping;
    let deaths = 0;
    let probationMs = 0;
    let idleDeaths = 0;
    while (!signal.aborted) {
      const startedAt = performance.now();
      const program = new Program(this.spec, this.#log, this.#masker);
      this.#program = program;
      const survived = await Promise.race([program.unusable, sleep(probationMs, true)]);
      const itemWithdrawn = survived && !signal.aborted && (await this.#serve(program));
      const lostItem = program.job !== undefined;
      await program.end();
      const ending = await program.ended;

      const healthy = itemWithdrawn || program.answered || performance.now() - startedAt > HEALTHY_MS;
      deaths = healthy ? 1 : deaths + 1;
      const pauseMs = backoffMs(BACKOFF, deaths);
      probationMs = healthy ? 0 : Math.max(pauseMs, PROBATION_MS);
      idleDeaths = healthy || lostItem ? 0 : idleDeaths + 1;
      if (signal.aborted) return;
      this.#log(`rigmesh: the program ${ending}, and starts again in ${pauseMs / 1000} s.`, program.job);
      if (idleDeaths === IDLE_DEATHS_BEFORE_TELLING) await this.#tellOperator(ending);
      await sleep(pauseMs, undefined, { signal });
    }
  }

  /** Gives the program items until it has ended. Resolves to whether it was ended only because its item was withdrawn. */
  async #serve(program: Program): Promise<boolean> {
    let itemWithdrawn = false;
    const handle = async (job: Job): Promise<unknown> => {
      // There is no other way to make a program drop an item.
      job.signal.addEventListener("abort", () => {
        itemWithdrawn = !(job.signal.reason instanceof AttemptLost);
        this.#log(`rigmesh: ${messageOf(job.signal.reason)}`, job);
        worker.stop().catch(() => {});
        void program.end();
      });
      this.#screen.setWorking(true);
      try {
        return await program.ask(job);
      } catch (error) {
        // `rig down` signals the program too, and what that makes it do must not count against the item.
        await this.shell.ping();
        throw error;
      } finally {
        this.#screen.setWorking(false);
      }
    };
    const onRefused = (error: Error, job: Job): void =>
      this.#log(`rigmesh: the answer was refused. ${error.message}`, job);
    const options = { leaseSec: LEASE_SEC, heartbeatSec: this.spec.heartbeatSec, onRefused };
    const worker: Worker = new Worker(this.client, undefined, handle, options, this.#masker);
    this.#worker = worker;
    program.unusable.then(() => worker.stop()).catch(() => {});
    await worker.done;
    this.#screen.setWorking(false);
    return itemWithdrawn;
  }

  readonly #log = (raw: string, job?: Job): void => {
    const line = this.#masker.text(raw);
    job?.log(line);
    this.#screen.print(job ? `[${job.taskId}] ` : "", line);
  };

  async #tellOperator(ending: string): Promise<void> {
    const body = `This worker's program keeps ending before it has an item. Last time it ${ending}. See \`rig capture\`.`;
    const message = { id: mintMessageId(), target: { seat: OPERATOR }, body };
    await this.client.call(MessageRpc.send, message, { start: false }).catch(() => {});
  }
}
