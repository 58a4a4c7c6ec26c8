// What runs in the pane of a `runtime: worker` seat. Its arguments are `heartbeat_sec` and then the command.
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../api/errors.js";
import { mintMessageId } from "../../api/ids.js";
import { OPERATOR } from "../../api/names.js";
import { MessageRpc } from "../../api/services.js";
import { WORKING_TITLE } from "../../api/work.js";
import { backoffMs } from "../../base/backoff.js";
import { exitCleanlyAfterHangUp } from "../../base/closed-terminal.js";
import { Masker, secretsIn } from "../../base/masker.js";
import { visible } from "../../base/visible.js";
import { Client } from "../core/client.js";
import { AttemptLost, type Job } from "./job.js";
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
const SHOWN_CHARACTERS = 4000;

const [heartbeatSec, ...command] = process.argv.slice(2);
const client = new Client({ batch: true });
const masker = new Masker(secretsIn(process.env));
let current: { program: Program; worker?: Worker } | undefined;
let stopping = false;

function log(raw: string, job?: Job): void {
  const line = masker.text(raw);
  job?.log(line);
  const shown = line.length > SHOWN_CHARACTERS ? `${line.slice(0, SHOWN_CHARACTERS)}…` : line;
  process.stdout.write(`${job ? `[${job.taskId}] ` : ""}${visible(shown)}\n`);
}

function setTitle(title: string): void {
  process.stdout.write(`\x1b]2;${title}\x07`);
}

/** Gives the program items until it has ended. Resolves to whether it was ended only because its item was withdrawn. */
async function serve(life: NonNullable<typeof current>): Promise<boolean> {
  const { program } = life;
  let itemWithdrawn = false;
  const handle = (job: Job): Promise<unknown> => {
    const answer = program.ask(job);
    setTitle(WORKING_TITLE);
    // There is no other way to make a program drop an item.
    job.signal.addEventListener("abort", () => {
      itemWithdrawn = !(job.signal.reason instanceof AttemptLost);
      log(`rigmesh: ${messageOf(job.signal.reason)}`, job);
      worker.stop().catch(() => {});
      void program.end();
    });
    return answer.finally(() => setTitle("idle"));
  };
  const worker: Worker = new Worker(
    client,
    undefined,
    handle,
    {
      leaseSec: LEASE_SEC,
      heartbeatSec: Number(heartbeatSec),
      onRefused: (error, job) => log(`rigmesh: the answer was refused. ${error.message}`, job),
    },
    masker,
  );
  life.worker = worker;
  program.unusable.then(() => worker.stop()).catch(() => {});
  await worker.done;
  return itemWithdrawn;
}

async function tellOperator(ending: string): Promise<void> {
  const body = `This worker's program keeps ending before it has an item. Last time it ${ending}. See \`rig capture\`.`;
  const message = { id: mintMessageId(), target: { seat: OPERATOR }, body };
  await client.call(MessageRpc.send, message, { start: false }).catch(() => {});
}

async function supervise(): Promise<void> {
  let deaths = 0;
  let probationMs = 0;
  let idleDeaths = 0;
  while (!stopping) {
    const startedAt = performance.now();
    const program = new Program(command, log, masker);
    current = { program };
    setTitle("idle");
    const survived = await Promise.race([program.unusable, sleep(probationMs, true)]);
    const itemWithdrawn = survived && !stopping && (await serve(current));
    const lostItem = program.job !== undefined;
    await program.end();
    const ending = await program.ended;

    const healthy = itemWithdrawn || program.answered || performance.now() - startedAt > HEALTHY_MS;
    deaths = healthy ? 1 : deaths + 1;
    const pauseMs = backoffMs(BACKOFF, deaths);
    probationMs = healthy ? 0 : Math.max(pauseMs, PROBATION_MS);
    idleDeaths = healthy || lostItem ? 0 : idleDeaths + 1;
    if (stopping) return;
    log(`rigmesh: the program ${ending}, and starts again in ${pauseMs / 1000} s.`, program.job);
    if (idleDeaths === IDLE_DEATHS_BEFORE_TELLING) await tellOperator(ending);
    await sleep(pauseMs);
  }
}

async function shutDown(status: number): Promise<void> {
  stopping = true;
  await Promise.allSettled([current?.worker?.abandon(), current?.program.end()]);
  process.exit(status);
}

// The pane may be gone before this process is.
process.stdout.on("error", () => {});
exitCleanlyAfterHangUp();
for (const signal of ["SIGTERM", "SIGHUP", "SIGINT"]) process.on(signal, () => shutDown(0));
supervise().catch((error) => {
  log(`rigmesh: ${messageOf(error)}`);
  return shutDown(1);
});
