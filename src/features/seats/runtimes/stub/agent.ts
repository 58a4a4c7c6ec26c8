import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type { Signals, TurnEnd } from "../signals.js";
import { appendSpend } from "../spend.js";
import type { StubDialog } from "./dialog.js";
import { print } from "./output.js";
import { titleSequence } from "./protocol.js";
import { SPEND_VARIABLE, type Step } from "./script.js";

type Ending = Omit<TurnEnd, "at">;

const COMPLETED: Ending = { outcome: "completed" };
const FULL: Ending = { outcome: "context_full", detail: "The prompt is too long." };
const PROGRESS_MS = 200;
/** An id may have any form, as a schedule's does, so it is also known by the words that the node puts before it. */
const NAMED_ITEM = /(?:(?<=Queue handoff: |You hold |still hold )|(?=qitem-))\w(?:[\w.:-]*\w)?/;
const CLAIMED_ITEM = /(?<="qitemId":")[^"]+/;
/** Adds the item `$1` as a line to the file `$2`. It first merges the item's change, keeping both sides of a conflict. */
const COMMIT_SCRIPT = `git() { command git -c user.name=stub -c user.email=stub@localhost -c merge.default=union "$@"; }
if git rev-parse -q --verify "refs/rig/$1" >/dev/null; then git merge -q --no-edit "refs/rig/$1"; fi
mkdir -p -- "$(dirname -- "$2")"; echo "$1" >> "$2"; git add -- "$2"; git commit -qm "Work on $1"`;

/** Acts out a script, one turn for each submission. */
export class StubAgent {
  /** Loaded by the first step that asks. */
  dialog?: StubDialog;
  private readonly signals: Signals;
  private readonly waiting: string[] = [];
  private taken = 0;
  private lastStamp = 0;
  /** The turn that is under way. */
  private turn?: AbortController;
  private held?: string;
  private full = false;
  private limit?: Ending;
  private continuing?: NodeJS.Timeout;

  constructor(
    private readonly steps: Step[],
    private readonly placeFile: string,
    private readonly show: (text: string) => void,
    private readonly onRead: (submission: string) => void,
  ) {
    const resumed = existsSync(placeFile);
    if (resumed) this.taken = Number(readFileSync(placeFile, "utf8"));
    rmSync(placeFile, { force: true });
    const at = this.stamp();
    this.signals = { progressAt: at, reset: { at, cause: resumed ? "resumed" : "started" } };
    this.report();
  }

  submit(submission: string): void {
    this.waiting.push(submission);
    if (!this.turn) void this.work();
  }

  interrupt(): void {
    this.turn?.abort();
  }

  compact(): void {
    this.full = false;
    this.report({ reset: { at: this.stamp(), cause: "compacted" } });
  }

  dismissLimit(): void {
    clearTimeout(this.continuing);
    const { turn } = this.signals;
    for (const ending of [this.limit, turn]) if (ending?.continues) ending.continues = false;
    this.report();
  }

  /** The time, but never the same twice. */
  private stamp(): number {
    this.lastStamp = Math.max(Date.now(), this.lastStamp + 1);
    return this.lastStamp;
  }

  private report(news: Partial<Signals> = {}): void {
    print(titleSequence({ busy: this.turn !== undefined, signals: Object.assign(this.signals, news) }));
  }

  private async work(): Promise<void> {
    for (let submission = this.waiting.shift(); submission !== undefined; submission = this.waiting.shift()) {
      this.onRead(submission);
      const obstacle = this.obstacle();
      const step = obstacle ? undefined : this.steps[Math.min(this.taken++, this.steps.length - 1)];
      const ending = step && step.action !== "show" ? await this.takeStep(step, submission) : (obstacle ?? COMPLETED);
      this.turn = undefined;
      const at = this.stamp();
      this.report({ progressAt: at, turn: { at, ...ending } });
    }
  }

  /** What fails a turn before it takes a step. */
  private obstacle(): Ending | undefined {
    if (Date.now() < (this.limit?.resetsAt ?? 0)) return this.limit;
    clearTimeout(this.continuing);
    return this.full ? FULL : undefined;
  }

  private async takeStep(step: Step, submission: string): Promise<Ending> {
    this.turn = new AbortController();
    const { signal } = this.turn;
    this.report({ progressAt: this.stamp() });
    // Lets what has been shown go out before a step that ends the program.
    await Promise.resolve();
    const ending = (await this.perform(step, submission, signal)) ?? COMPLETED;
    if (ending.detail) this.show(ending.detail);
    return signal.aborted ? { outcome: "interrupted" } : ending;
  }

  private async perform(step: Step, submission: string, signal: AbortSignal): Promise<Ending | undefined> {
    switch (step.action) {
      case "show":
        return;
      case "reply": {
        const sender = /\n↩ Reply: rig send (\S+) "\.\.\."$/.exec(submission)?.[1];
        if (sender) await this.rig(["send", "--", sender, step.text], signal);
        return;
      }
      case "ask": {
        const allowed = await (await this.loadDialog()).askPermission(step.text, signal);
        return allowed ? this.perform(step.next, submission, signal) : undefined;
      }
      case "question":
        await (await this.loadDialog()).askQuestion(step.text, signal);
        return;
      case "claim":
        await this.claim(signal);
        return signal.aborted ? undefined : this.perform(step.next, submission, signal);
      case "spend": {
        const { input, output, model, next } = step;
        const at = this.stamp();
        const spend = { id: `${process.pid} ${at}`, at, model, input, cacheRead: 0, cacheWrite: 0, output };
        appendSpend(process.env[SPEND_VARIABLE] ?? "", spend);
        return this.perform(next, submission, signal);
      }
      case "commit": {
        const id = this.held ?? (await this.claim(signal));
        // Or the notice of each landing would be followed by another change.
        if (!id) return;
        await this.run("sh", ["-ec", COMMIT_SCRIPT, "commit", id, step.file ?? `${id}.txt`], signal);
        return signal.aborted ? undefined : this.perform(step.next, submission, signal);
      }
      case "merge":
        await this.rig(["merge", "--detach"], signal);
        return signal.aborted ? undefined : this.perform(step.next, submission, signal);
      case "approve":
      case "reject": {
        const verdict = [`--result="${step.action === "approve" ? "yes" : "no"}"`, `--note=${step.text}`];
        // One nudge may stand for several items.
        for (let id = this.held ?? (await this.claim(signal)); id; id = await this.claim(signal)) {
          this.held = undefined;
          await this.rig(["queue", "done", id, ...verdict], signal);
        }
        return;
      }
      case "finish": {
        const id = this.held ?? (await this.claim(signal)) ?? NAMED_ITEM.exec(submission)?.[0];
        this.held = undefined;
        if (id) await this.rig(["queue", "done", id, ...(step.text ? [`--note=${step.text}`] : [])], signal);
        return;
      }
      case "stall":
      case "work":
        await this.pass(step.durationMs, step.action === "work", signal);
        return;
      case "exit":
        return process.exit(step.code);
      case "crash":
        mkdirSync(dirname(this.placeFile), { recursive: true });
        writeFileSync(this.placeFile, `${this.taken}`);
        process.kill(process.pid, "SIGKILL");
        return;
      case "limit":
        return this.meetLimit(step.durationMs, step.continues);
      case "signed-out":
        return { outcome: "signed_out", detail: "The login was refused." };
      case "error":
        return { outcome: "failed", detail: "The model is overloaded." };
      case "full":
        this.full = true;
        return FULL;
      case "compact":
        this.compact();
        return;
    }
  }

  private async loadDialog(): Promise<StubDialog> {
    this.dialog ??= new (await import("./dialog.js")).StubDialog(this.show);
    return this.dialog;
  }

  private meetLimit(durationMs: number | undefined, continues: boolean): Ending {
    const resetsAt = durationMs === undefined ? undefined : Date.now() + durationMs;
    const goOn = (): void => {
      this.limit = undefined;
      this.submit("Continue.");
    };
    if (continues) this.continuing = setTimeout(goOn, durationMs);
    this.limit = { outcome: "limited", detail: "The usage limit was reached.", resetsAt, continues };
    return this.limit;
  }

  private async pass(durationMs: number, progressing: boolean, signal: AbortSignal): Promise<void> {
    const { setTimeout: sleep } = await import("node:timers/promises");
    const ticks = progressing ? setInterval(() => this.report({ progressAt: this.stamp() }), PROGRESS_MS) : undefined;
    await sleep(durationMs, undefined, { signal }).catch(() => {});
    clearInterval(ticks);
  }

  private async claim(signal: AbortSignal): Promise<string | undefined> {
    this.held = CLAIMED_ITEM.exec(await this.rig(["queue", "next"], signal))?.[0] ?? this.held;
    return this.held;
  }

  private rig(args: string[], signal: AbortSignal): Promise<string> {
    return this.run("rig", args, signal);
  }

  private async run(program: string, args: string[], signal: AbortSignal): Promise<string> {
    const { execFile } = await import("node:child_process");
    return new Promise((resolve) => {
      execFile(program, args, { signal }, (error, stdout) => {
        this.show((error?.message ?? stdout).trim());
        resolve(stdout);
      });
    });
  }
}
