import { systemClock } from "../../../base/clock.js";
import type { Command } from "../inbox.js";
import type { Entry } from "../journal.js";
import { detailOf, type Ending, TurnRecorder } from "../turns.js";
import type { Connection, RateLimits, Rpc, Turn, TurnError } from "./connection.js";

const LIMIT = /^usageLimitExceeded$|SpendLimitExceeded$/;

/** The latest reset among the windows that are used up. */
function resetOf(limits: RateLimits | undefined): number | undefined {
  const full = [limits?.primary, limits?.secondary].flatMap((window) =>
    window?.resetsAt && window.usedPercent >= 100 ? window.resetsAt * 1000 : [],
  );
  return full.length > 0 ? Math.max(...full) : undefined;
}

function failureOf({ message, codexErrorInfo }: TurnError, limits: RateLimits | undefined): Ending {
  const detail = detailOf(message);
  const name = typeof codexErrorInfo === "string" ? codexErrorInfo : "";
  const status = typeof codexErrorInfo === "object" && Object.values(codexErrorInfo ?? {})[0]?.httpStatusCode;
  if (LIMIT.test(name)) return { outcome: "limited", detail, resetsAt: resetOf(limits) };
  if (name === "contextWindowExceeded") return { outcome: "context_full", detail };
  return { outcome: name === "unauthorized" || status === 401 ? "signed_out" : "failed", detail };
}

/** Follows the turns of the thread that is on the screen, and carries out the node's commands on it. */
export class Turns {
  private readonly recorder: TurnRecorder;
  private main?: { id: string; connection: Connection };
  /** The turn under way in each thread, those of subagents too. */
  private readonly running = new Map<string, string>();
  /** The turn under way has had input, so it is more than a compaction. */
  private prompted = false;
  /** The thread is active a moment before its turn has an id, and an interrupt may have to wait for that. */
  private active = false;
  private interruptDue = false;
  private limits?: RateLimits;

  constructor(
    folder: string,
    private readonly writeEntry: (entry: Entry) => void,
  ) {
    this.recorder = new TurnRecorder(folder, writeEntry);
  }

  opened(id: string, connection: Connection, resumed: boolean): void {
    this.main = { id, connection };
    this.writeEntry({ reset: { at: systemClock.now(), cause: resumed ? "resumed" : "started" } });
  }

  notified({
    method = "",
    params: { threadId = "", turn, item, error, willRetry, rateLimits, status } = {},
  }: Rpc): void {
    if (method === "account/rateLimits/updated") this.limits = rateLimits;
    if (method === "turn/started" && turn) this.running.set(threadId, turn.id);
    if (method === "turn/completed") this.running.delete(threadId);
    if (method === "turn/started" || method.startsWith("item/")) this.recorder.progressed();
    if (threadId !== this.main?.id) return;
    if (method === "thread/status/changed") this.active = status?.type === "active";
    this.interruptDue &&= this.active;
    if (method === "turn/started" && this.interruptDue) void this.obey("interrupt");
    if (method === "error" && willRetry && error) this.recorder.retries(error.additionalDetails ?? error.message);
    if (method === "turn/completed" && turn) this.ended(turn);
    if (method !== "item/completed") return;
    if (item?.type === "contextCompaction") this.writeEntry({ reset: { at: systemClock.now(), cause: "compacted" } });
    else this.prompted = true;
  }

  async obey(command: Command): Promise<void> {
    if (!this.main) return;
    const { id, connection } = this.main;
    if (command === "compact") return void (await connection.call("thread/compact/start", { threadId: id }));
    this.interruptDue = this.active && !this.running.has(id);
    const stop = async ([threadId, turnId]: [string, string]): Promise<void> => {
      await connection.call("turn/interrupt", { threadId, turnId });
      // The running command survives an interrupt.
      await connection.call("thread/backgroundTerminals/clean", { threadId });
    };
    await Promise.all([...this.running].map(stop));
  }

  private ended({ status, error }: Turn): void {
    if (status === "failed") this.recorder.ended(failureOf(error ?? { message: "The turn failed." }, this.limits));
    else if (status === "interrupted") this.recorder.ended({ outcome: "interrupted" });
    else if (this.prompted) this.recorder.ended({ outcome: "completed" });
    this.prompted = false;
  }
}
