import type { QueueItem } from "../../api/client/items.js";
import { inputOf } from "../../api/work.js";

/** As the options of `queue.done`. */
export interface SentBack {
  attach?: readonly string[] | undefined;
  branch?: string | boolean | undefined;
  directory?: string | undefined;
}

/** One attempt at one item. */
export interface Job<Input = unknown> {
  readonly id: string;
  /** The run or task that the item is part of; for an item on its own, its id. */
  readonly taskId: string;
  /** The body, parsed if it is JSON. Only the seat's `input_schema` vouches for its type. */
  readonly input: Input;
  /** Counts from 1. */
  readonly attempt: number;
  readonly item: QueueItem;
  /** Aborts once an answer would no longer count: the item was canceled, or is being offered again. */
  readonly signal: AbortSignal;
  /** Says that the work goes on, where the worker has a `heartbeatSec`. */
  heartbeat(): void;
  /** Keeps a line for `rig logs --task`. */
  log(line: string): void;
  /** Has files, or the commits of a branch, go back with the result. They are taken when the handler has returned. */
  sendBack(what: SentBack): void;
}

/** Throw it from a handler to have the item offered again, where any other error fails the item at once. */
export class AttemptLost extends Error {
  override readonly name = "AttemptLost";
}

const LOG_EVERY_MS = 200;
/** The node keeps no more of an item's log. */
const LOG_CHARACTERS = 1024 * 1024;

export class RunningJob<Input> implements Job<Input> {
  readonly id: string;
  readonly taskId: string;
  readonly attempt: number;
  /** Resolves to the reason if the job is aborted. */
  readonly aborted: Promise<Error>;
  sentBack: SentBack | undefined;
  readonly #abort = new AbortController();
  readonly #silence: NodeJS.Timeout | undefined;
  #announceAbort?: (reason: Error) => void;
  #input: Input | undefined;
  #ended = false;
  #lines: string[] = [];
  #logRoom = LOG_CHARACTERS;
  #logTimer: NodeJS.Timeout | undefined;
  #logged: Promise<unknown> | undefined;

  constructor(
    readonly item: QueueItem,
    heartbeatSec: number | undefined,
    private readonly storeLog: (job: Job<Input>, text: string) => Promise<unknown>,
  ) {
    this.id = item.qitemId;
    this.taskId = item.taskId ?? item.qitemId;
    this.attempt = item.attempt;
    this.aborted = new Promise((resolve) => {
      this.#announceAbort = resolve;
    });
    if (heartbeatSec === undefined) return;
    const giveUp = (): void => this.abort(new AttemptLost(`The worker was silent for ${heartbeatSec} s.`));
    this.#silence = setTimeout(giveUp, heartbeatSec * 1000);
  }

  get input(): Input {
    this.#input ??= inputOf<Input>(this.item.body);
    return this.#input;
  }

  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  readonly heartbeat = (): void => {
    if (!this.#ended) this.#silence?.refresh();
  };

  readonly log = (line: string): void => {
    if (this.#logRoom <= 0) return;
    this.#lines.push(line.slice(0, this.#logRoom));
    this.#logRoom -= line.length + 1;
    this.#logTimer ??= setTimeout(() => this.#flush(), LOG_EVERY_MS);
  };

  readonly sendBack = (what: SentBack): void => {
    this.sentBack = { ...this.sentBack, ...what };
  };

  abort(reason: Error): void {
    if (this.#ended) return;
    this.#announceAbort?.(reason);
    this.#abort.abort(reason);
  }

  /** Resolves once its log is stored, if it has one. */
  end(): Promise<unknown> | undefined {
    this.#ended = true;
    clearTimeout(this.#silence);
    this.#flush();
    return this.#logged;
  }

  #flush(): void {
    clearTimeout(this.#logTimer);
    this.#logTimer = undefined;
    if (this.#lines.length === 0) return;
    const text = this.#lines.splice(0).join("\n");
    // An answer is never given up for the sake of its log.
    this.#logged = Promise.resolve(this.#logged).then(() => this.storeLog(this, text).catch(() => {}));
  }
}
