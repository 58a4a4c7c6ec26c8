import { setTimeout as sleep } from "node:timers/promises";
import { formatBytes } from "../../../api/limits.js";
import { type Backoff, backoffMs } from "../../../base/backoff.js";
import { ProcessTree } from "../../../platform/process/process-tree.js";
import { InputWait, terminalMode } from "../../../platform/process/terminal-input.js";
import { TmuxRefusal } from "../../../platform/tmux/connection.js";
import type { Pane } from "../../../platform/tmux/pane.js";
import { LINE_MODE_BYTES, lastPasted, type PasteResult, paste } from "../../../platform/tmux/paste.js";
import { asksPassword } from "../../../platform/tmux/question.js";
import { AT_PASSWORD_PROMPT, type Delivery, type DeliveryOutcome } from "../directory.js";
import { type ReadOutcome, ReadWait } from "./read-wait.js";
import { Readiness, type ReadyWhen } from "./readiness.js";
import type { Activity, Channel } from "./runtime.js";
import { isShellPrompt, shellReadsInput, shellRefusal } from "./shell-prompt.js";

export interface Typing {
  ready: ReadyWhen;
  /** Only of `any` is it unknown whether it may ask a question or turn out to be a shell. */
  program: "stub" | "shell" | "any";
  state(): Promise<Activity>;
}

export const HOLD_REASONS = {
  starting: "the seat is starting",
  dead: "the seat's program has ended",
  mode: "the pane is in copy mode",
  question: "the program is asking a question",
  draft: "someone has a line half typed in the pane",
  moving: "the pane is in use",
  "line-too-long": "the program is not reading its input",
  busy: "the program is not reading its input",
  shell: "the pane shows a shell's prompt",
  frozen: "tmux is not answering; see `rig doctor`",
} as const;

/** The pane itself reports when these are over. */
const REPORTED_BY_PANE: PasteResult[] = ["dead", "mode", "frozen"];

const READ_OUTCOMES: Record<ReadOutcome, DeliveryOutcome> = {
  read: { status: "delivered" },
  unread: { status: "held", reason: HOLD_REASONS.busy },
  unknown: { status: "unconfirmed", reason: "it was typed, and the program ended before it was seen to read it" },
};

const PASSWORD_TYPED: DeliveryOutcome = {
  status: "delivered",
  reason: `it was typed ${AT_PASSWORD_PROMPT}, and is not kept`,
};

/** Long enough for the quiet second, and shorter than a sender waits. */
const START_WAIT_MS = 1500;
const RETRY_MS = 100;
const BUSY_RETRY: Backoff = { firstMs: 20, maxMs: 1000 };
const READING_RETRY: Backoff = { firstMs: 2, maxMs: 250 };
/** Asking for a terminal's mode starts a program, so it is done only on every so many looks. */
const MODE_CHECK_LOOKS = 8;

/** Delivery by guarded typing, for programs that have no channel of their own. */
export class TypedChannel implements Channel {
  readonly started: Promise<void>;
  private readonly readiness: Readiness;
  private readonly readWait: ReadWait;
  private readonly processes = new ProcessTree();
  private readonly inputWait = new InputWait();
  private closed = false;
  private busyRetry?: NodeJS.Timeout;
  private unwatch?: () => void;
  private retry?: NodeJS.Timeout;
  /** A delivery was held since `changed` was last called. */
  private owed = false;
  private delivering = false;

  constructor(
    private readonly pane: Pane,
    private readonly changed: () => void,
    private readonly typing: Typing,
  ) {
    this.readiness = new Readiness(pane, typing.ready, changed);
    this.readWait = new ReadWait(pane, typing.program === "stub");
    this.started = typing.ready === "paste" ? this.readiness.settled : Promise.resolve();
  }

  state(): Promise<Activity> {
    return this.typing.state();
  }

  async deliver(delivery: Delivery): Promise<DeliveryOutcome> {
    const { readiness, pane } = this;
    if (!readiness.sign) await Promise.race([readiness.settled, sleep(START_WAIT_MS, undefined, { ref: false })]);
    if (!readiness.sign) return { status: "held", reason: HOLD_REASONS.starting };

    const mayBePassword = delivery.raw && this.typing.program !== "stub";
    if (mayBePassword && !(await this.waitUntilReading())) return READ_OUTCOMES.unread;
    // A pane that cannot be read refuses the paste too, which says why.
    const isPassword = mayBePassword && (await asksPassword(pane).catch(() => false));

    this.delivering = true;
    const result = await this.type(delivery).finally(() => (this.delivering = false));
    if (result === "pasted") {
      this.stopWatching();
      const outcome = await this.readWait.after(delivery.text.length);
      return isPassword && outcome === "read" ? PASSWORD_TYPED : READ_OUTCOMES[outcome];
    }
    if (result === "shell") {
      const { message, hint } = shellRefusal(pane.row.name);
      return { status: "failed", reason: `${message} ${hint}` };
    }
    // A line editor is in line mode only while it runs something.
    if (result === "line-too-long" && readiness.sign !== "paste") {
      const limit = formatBytes(LINE_MODE_BYTES);
      const reason = `the program reads whole lines, and its terminal would cut this one at ${limit}; send shorter lines or a file's path`;
      return { status: "failed", reason };
    }
    if (result === "busy") this.retryWhenWaiting(1);
    else if (!REPORTED_BY_PANE.includes(result)) this.retryOnOutput(result === "moving");
    return { status: "held", reason: HOLD_REASONS[result] };
  }

  /** Text that is still on its way to the program has not gone in, so this waits for it. */
  async receipt(): Promise<string> {
    const key = await lastPasted(this.pane);
    if (!key || !this.pane.alive) return key;
    const outcome = await this.readWait.after(Number.POSITIVE_INFINITY);
    if (outcome === "unknown") throw new TmuxRefusal("The program ended, and may not have read its last message.");
    return outcome === "read" ? key : "";
  }

  abandon(): void {
    this.closed = true;
    this.readWait.abandon();
  }

  close(): void {
    this.readiness.close();
    this.closed = true;
    this.readWait.close();
    clearTimeout(this.busyRetry);
    this.stopWatching();
  }

  private async type({ key, text, raw, fromSeat = false }: Delivery): Promise<PasteResult | "busy"> {
    const { pane, typing } = this;
    if (typing.program !== "any" || raw) {
      return paste(pane, { key, text, avoidQuestions: typing.program === "any" && fromSeat });
    }
    const processes = await this.processes.read(pane.row.pid);
    if (shellReadsInput(processes, pane.row.tty)) return "shell";
    // A program that has turned bracketed paste on keeps its own input line while it works.
    const waiting = this.readiness.sign === "paste" || this.inputWait.isWaiting(processes);
    if (!waiting && pane.alive) return "busy";
    return paste(pane, { key, text, avoidQuestions: true, isShell: (line) => isShellPrompt(line, processes) });
  }

  /**
   * A terminal in line mode shows what is typed ahead, though a password prompt may be what reads it. In any other mode
   * the program handles its keys, however busy it looks. False if the seat or the node stops first.
   */
  private async waitUntilReading(): Promise<boolean> {
    const { pane } = this;
    for (let looks = 1; !this.closed && pane.alive; looks++) {
      if (this.inputWait.isWaiting(await this.processes.read(pane.row.pid))) return true;
      if (looks % MODE_CHECK_LOOKS === 0 && !(await terminalMode(pane.row.tty)).lines) return true;
      await sleep(backoffMs(READING_RETRY, looks));
    }
    return !pane.alive;
  }

  /** A program need print nothing when it turns to its input, so it is looked at again and again. */
  private retryWhenWaiting(looks: number): void {
    const look = async (): Promise<void> => {
      if (this.inputWait.isWaiting(await this.processes.read(this.pane.row.pid))) this.changed();
      else this.retryWhenWaiting(looks + 1);
    };
    clearTimeout(this.busyRetry);
    if (!this.closed) this.busyRetry = setTimeout(look, backoffMs(BUSY_RETRY, looks));
  }

  /** What is on the screen holds the delivery, so it is worth another try only once the program prints. */
  private retryOnOutput(alsoNow: boolean): void {
    this.owed = true;
    // The screen may have changed before the watch began.
    if (alsoNow || !this.unwatch) this.retrySoon();
    this.unwatch ??= this.pane.watch(() => this.retrySoon());
  }

  private retrySoon(): void {
    this.retry ??= setTimeout(() => {
      this.retry = undefined;
      if (this.delivering) return this.retrySoon();
      if (!this.owed) return this.stopWatching();
      this.owed = false;
      this.changed();
    }, RETRY_MS);
  }

  private stopWatching(): void {
    this.unwatch?.();
    clearTimeout(this.retry);
    this.unwatch = this.retry = undefined;
  }
}
