import { isUtf8 } from "node:buffer";
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { tooDeep } from "../../api/data.js";
import { LIMITS, tooLarge } from "../../api/limits.js";
import { inputJson, type ResidentWorker } from "../../api/work.js";
import { nestsDeeperThan, parseJson, stringifyJson } from "../../base/json.js";
import { Lines } from "../../base/lines.js";
import type { Masker } from "../../base/masker.js";
import { signalProcess } from "../../platform/process/processes.js";
import { AttemptLost, type Job, type SentBack } from "./job.js";

/** Room for the largest result with every character escaped. */
const LINE_CHARACTERS = 7 * LIMITS.bodyBytes;
const KILL_AFTER_MS = 1000;
/** A child that escaped the kill may hold the pipes open for good. */
const DRAIN_MS = 500;
/** Output that took longer than this to handle is followed by a pause, three times as long. */
const BUSY_MS = 5;
const NOT_JSON =
  "The worker's answer is not JSON, which has no NaN or Infinity and escapes quotes and line breaks. Its log has the line.";
const NOT_UTF8 = "The worker's answer is not UTF-8. Have it print UTF-8, or base64 for data that is not text.";

/** The worker checks `attach` and `branch`. */
interface Reply extends SentBack {
  id?: unknown;
  output?: unknown;
  error?: unknown;
  heartbeat?: unknown;
}

/** Undefined for a line that is not JSON. One that is `deep` is read only for its id, as keeping long numbers recurses. */
function replyIn(line: string, deep: boolean): Reply | undefined {
  try {
    return deep ? JSON.parse(line) : parseJson(line);
  } catch {
    return undefined;
  }
}

function looksLikeAnswer(line: string, id: string): boolean {
  return line.includes(JSON.stringify(id)) && /"(output|error)"\s*:/.test(line);
}

interface InHand {
  job: Job;
  resolve(output: unknown): void;
  reject(error: Error): void;
}

/** One life of a resident worker's program, which is asked and answers in JSON lines. */
export class Program {
  /** Resolves to how it ended, such as "exited with status 3", once all that it printed has been read. */
  readonly ended: Promise<string>;
  /** Resolves as soon as it can take no further item. */
  readonly unusable: Promise<void>;
  answered = false;
  /** The item that it has, or had when it ended. */
  job: Job | undefined;
  readonly #child: ChildProcessWithoutNullStreams;
  #inHand: InHand | undefined;
  #ending: string | undefined;
  readonly #cwd: string;
  /** After its exit, and after an answer, what it has printed is read without a pause. */
  #draining = false;
  #settling = false;

  constructor(
    { command: [program = "", ...args], cwd, env }: ResidentWorker,
    private readonly log: (line: string, job: Job | undefined) => void,
    private readonly masker: Masker,
  ) {
    // In a group of its own, so that what it started ends with it. Python would hold its answers back in a buffer.
    const child = spawn(program, args, { detached: true, cwd, env: { PYTHONUNBUFFERED: "1", ...env } });
    this.#child = child;
    this.#cwd = cwd;
    child.stdin.on("error", () => {});
    const stdout = new Lines(LINE_CHARACTERS, (line, cut) => this.#read(Buffer.from(line, "latin1"), cut));
    const stderr = new Lines(LINE_CHARACTERS, (line) => log(line, this.job));
    // Latin-1 keeps the bytes, so that each line can be checked.
    child.stdout.setEncoding("latin1").on("data", (chunk: string) => this.#takeInTurn(stdout, chunk));
    child.stderr.setEncoding("utf8").on("data", (chunk: string) => this.#takeInTurn(stderr, chunk));

    const closed = new Promise((resolve) => child.once("close", resolve));
    const exited = new Promise<string>((resolve) => {
      child.once("error", (error) => resolve(`could not be started (${error.message})`));
      child.once("exit", (code, signal) => resolve(signal ? `was ended by ${signal}` : `exited with status ${code}`));
    });
    this.unusable = exited.then(() => this.#signal("SIGKILL"));
    this.ended = exited.then(async (ending) => {
      this.#draining = true;
      this.#resume();
      await Promise.race([closed, sleep(DRAIN_MS)]);
      for (const stream of child.stdio) stream?.destroy();
      stderr.end();
      stdout.end();
      this.#ending = ending;
      this.#inHand?.reject(new AttemptLost(`The worker ${ending}.`));
      return ending;
    });
  }

  /** Resolves to its output. */
  ask(job: Job): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (this.#ending) return reject(new AttemptLost(`The worker ${this.#ending}.`));
      this.job = job;
      this.#inHand = { job, resolve, reject };
      const attachments = job.item.attachments.length > 0 ? job.item.attachments : undefined;
      const head = JSON.stringify({ id: job.id, task_id: job.taskId, attachments, change: job.item.change }).slice(
        0,
        -1,
      );
      this.#child.stdin.write(`${head},"input":${inputJson(job.item.body)}}\n`);
    });
  }

  /** Nothing that it says from now on is an answer. */
  async end(): Promise<void> {
    this.#inHand = undefined;
    this.#signal("SIGTERM");
    const timer = setTimeout(() => this.#signal("SIGKILL"), KILL_AFTER_MS);
    await this.ended;
    clearTimeout(timer);
  }

  #signal(name: NodeJS.Signals): void {
    if (this.#child.pid && !this.#ending) signalProcess(-this.#child.pid, name);
  }

  /** All the host's workers share this thread, so one that floods its log gets only a part of it. */
  #takeInTurn(lines: Lines, chunk: string): void {
    const startedAt = performance.now();
    lines.write(chunk);
    const spentMs = performance.now() - startedAt;
    if (spentMs < BUSY_MS || this.#draining || this.#settling) return;
    // Both, or an answer could pass the log that came before it.
    this.#child.stdout.pause();
    this.#child.stderr.pause();
    setTimeout(() => this.#resume(), 3 * spentMs);
  }

  #resume(): void {
    this.#child.stderr.resume();
    this.#child.stdout.resume();
  }

  #read(bytes: Buffer, cut: boolean): void {
    const line = bytes.toString().replace(/^\uFEFF/, "");
    const held = this.#inHand;
    const isObject = line.trimStart().startsWith("{");
    const deep = isObject && nestsDeeperThan(line, LIMITS.dataNesting + 1);
    const reply = isObject && !cut ? replyIn(line, deep) : undefined;
    const { id, output, error, heartbeat, attach, branch } = reply ?? {};
    const failed = error !== undefined && error !== null;
    if (cut && isObject && held) this.#answer(() => held.reject(tooLarge("result", LIMITS.bodyBytes)));
    else if (isObject && !reply && held && looksLikeAnswer(line, held.job.id)) {
      this.log(line, this.job);
      this.#answer(() => held.reject(new Error(NOT_JSON)));
    } else if (id === undefined || !(failed || output !== undefined || heartbeat === true)) this.log(line, this.job);
    else if (!held || id !== held.job.id) this.log(`Ignored, as it is not about the item in hand: ${line}`, this.job);
    else if (deep) this.#answer(() => held.reject(tooDeep("result")));
    else if (failed) {
      const message = this.masker.text(typeof error === "string" ? error : stringifyJson(error));
      this.#answer(() => held.reject(new Error(message)));
    } else if (output === undefined) held.job.heartbeat();
    else {
      if (attach || branch) held.job.sendBack({ attach, branch, directory: this.#cwd });
      this.#answer(() => (isUtf8(bytes) ? held.resolve(output) : held.reject(new Error(NOT_UTF8))));
    }
  }

  #answer(settle: () => void): void {
    this.#inHand = undefined;
    this.#settling = true;
    this.answered = true;
    // What it wrote to stderr before its answer is read in this same turn, and belongs to this item.
    setImmediate(() => {
      this.job = undefined;
      this.#settling = false;
      settle();
    });
  }
}
