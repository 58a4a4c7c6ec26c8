import { setTimeout as sleep } from "node:timers/promises";
import { formatBytes } from "../../../api/limits.js";
import type { Pane } from "../../../platform/tmux/pane.js";
import { LINE_MODE_BYTES, lastPasted, paste } from "../../../platform/tmux/paste.js";
import type { Delivery, DeliveryOutcome } from "../directory.js";
import { Readiness, type ReadyWhen } from "./readiness.js";
import type { Activity, Channel } from "./runtime.js";

export interface Typing {
  ready: ReadyWhen;
  avoidQuestions: boolean;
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
} as const;

/** Long enough for the quiet second, and shorter than a sender waits. */
const START_WAIT_MS = 1500;
const RETRY_MS = 100;

/** Delivery by guarded typing, for programs that have no channel of their own. */
export class TypedChannel implements Channel {
  readonly started: Promise<void>;
  private readonly readiness: Readiness;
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
    this.started = typing.ready === "paste" ? this.readiness.settled : Promise.resolve();
  }

  state(): Promise<Activity> {
    return this.typing.state();
  }

  async deliver({ key, text, raw }: Delivery): Promise<DeliveryOutcome> {
    const { readiness } = this;
    if (!readiness.sign) await Promise.race([readiness.settled, sleep(START_WAIT_MS, undefined, { ref: false })]);
    if (!readiness.sign) return { status: "held", reason: HOLD_REASONS.starting };

    this.delivering = true;
    const avoidQuestions = this.typing.avoidQuestions && !raw;
    const result = await paste(this.pane, { key, text, avoidQuestions }).finally(() => (this.delivering = false));
    if (result === "pasted") {
      this.stopWatching();
      return { status: "delivered" };
    }
    // A line editor is in line mode only while it runs something.
    if (result === "line-too-long" && readiness.sign !== "paste") {
      const limit = formatBytes(LINE_MODE_BYTES);
      const reason = `the program reads whole lines, and its terminal would cut this one at ${limit}; send shorter lines or a file's path`;
      return { status: "failed", reason };
    }
    // The pane itself reports a death and the end of copy mode.
    if (result !== "dead" && result !== "mode") this.retryOnOutput(result === "moving");
    return { status: "held", reason: HOLD_REASONS[result] };
  }

  receipt(): Promise<string> {
    return lastPasted(this.pane);
  }

  close(): void {
    this.readiness.close();
    this.stopWatching();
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
