import { RigError, systemCode } from "../../api/errors.js";
import { groupBy } from "../../base/collections.js";
import { NotReady } from "../../base/not-ready.js";
import { roughBytes } from "../../base/rough-bytes.js";
import { explain, outage } from "./database.js";
import { COMMIT_BYTES, type OpenTransaction, type Transaction } from "./transaction.js";

/** Handles many inputs at once and answers each in order. It refuses one by returning an error, having staged nothing for it. */
export type BatchWork<I, O> = (tx: Transaction, inputs: I[]) => Promise<Array<O | RigError>>;

/** Calls of one lane stay in order while one of them is set aside. */
export type Lane = string | object | undefined;

type Transact = (work: (tx: OpenTransaction) => Promise<void>, mayAssumeNew: boolean) => Promise<void>;

interface Call {
  /** Runs `calls`, which all belong to one operation, and returns what settles them once they are committed. */
  run(tx: Transaction, calls: Call[]): Promise<() => void>;
  reject(error: unknown): void;
  lane(): Lane;
  bytes: number;
}

interface OperationCall<I, O> extends Call {
  input: I;
  resolve(output: O): void;
}

/** Bounds how long a large backlog keeps a single write waiting. */
const MOST_CALLS_A_COMMIT = 1000;
const UNIQUE_VIOLATION = "23505";

/**
 * Whatever arrives during one commit shares the next, up to `COMMIT_BYTES`. There is no timer. A write that throws `NotReady` is set aside,
 * and run again when it is ready.
 */
export class GroupCommit {
  #waiting: Call[] = [];
  readonly #resumptions: Array<() => void> = [];
  readonly #setAside = new Map<Lane, Call[]>();
  #draining: Promise<void> | undefined;
  #waitingBytes = 0;
  readonly #awaitingRoom: Array<() => void> = [];

  constructor(private readonly transact: Transact) {}

  operation<I, O>(work: BatchWork<I, O>, laneOf?: (input: I) => Lane): (input: I) => Promise<O> {
    const run = async (tx: Transaction, calls: OperationCall<I, O>[]): Promise<() => void> => {
      const outputs = await work(
        tx,
        calls.map((call) => call.input),
      );
      return () => {
        for (const [index, output] of outputs.entries()) {
          if (output instanceof RigError) calls[index]?.reject(output);
          else calls[index]?.resolve(output);
        }
      };
    };
    return (input) =>
      new Promise((resolve, reject) => {
        const bytes = roughBytes(input);
        const call: OperationCall<I, O> = { run, input, resolve, reject, lane: () => laneOf?.(input), bytes };
        this.#waitingBytes += bytes;
        this.#waiting.push(call);
        this.#draining ??= this.#drain();
      });
  }

  /** Undefined if there is room now. Otherwise it resolves once no more than a commit's worth is waiting. */
  room(): Promise<void> | undefined {
    if (this.#waitingBytes <= COMMIT_BYTES) return undefined;
    return new Promise((resolve) => this.#awaitingRoom.push(resolve));
  }

  async idle(): Promise<void> {
    await this.#draining;
  }

  async #drain(): Promise<void> {
    do {
      // Lets the rest of this turn's input join, and the last commit's answers go out.
      await new Promise(setImmediate);
      for (const resume of this.#resumptions.splice(0)) resume();
      await this.#commit(this.#nextGroup());
    } while (this.#waiting.length + this.#resumptions.length > 0);
    this.#draining = undefined;
  }

  #nextGroup(): Call[] {
    let [count, bytes] = [0, 0];
    for (const call of this.#waiting) {
      if (count === MOST_CALLS_A_COMMIT || bytes >= COMMIT_BYTES) break;
      bytes += call.bytes;
      count++;
    }
    this.#waitingBytes -= bytes;
    if (this.#waitingBytes <= COMMIT_BYTES) for (const resolve of this.#awaitingRoom.splice(0)) resolve();
    return this.#waiting.splice(0, count);
  }

  #putBack(calls: Call[]): void {
    this.#waiting = calls.concat(this.#waiting);
    for (const { bytes } of calls) this.#waitingBytes += bytes;
  }

  #wait(call: Call, ready: Promise<void>): void {
    const [lane, calls] = [call.lane(), [call]];
    if (lane !== undefined) this.#setAside.set(lane, calls);
    void ready.then(() => {
      // Never during a commit, whose later calls of this lane would pass these.
      const resume = (): void => {
        if (lane !== undefined) this.#setAside.delete(lane);
        this.#putBack(calls);
      };
      this.#resumptions.push(resume);
      this.#draining ??= this.#drain();
    });
  }

  async #commit(group: Call[], mayAssumeNew = true): Promise<void> {
    const calls =
      this.#setAside.size === 0 ? group : group.filter((call) => !this.#setAside.get(call.lane())?.push(call));
    if (calls.length === 0) return;
    const settlers: Array<() => void> = [];
    const deferred: Call[] = [];
    try {
      await this.transact(async (tx) => {
        for (const [run, alike] of groupBy(calls, (call) => call.run)) {
          // What a `Store.write` stores is known only once it has run.
          if (tx.takesMoreWrites) settlers.push(await run(tx, alike));
          else deferred.push(...alike);
        }
      }, mayAssumeNew);
    } catch (error) {
      if (mayAssumeNew && systemCode(error) === UNIQUE_VIOLATION) return this.#commit(calls, false);
      if (error instanceof NotReady && calls.length === 1 && calls[0]) return this.#wait(calls[0], error.ready);
      if (calls.length === 1 || outage(error)) {
        for (const call of calls) call.reject(explain(error));
        return;
      }
      // One bad write must not fail its neighbours: halve the group until it stands alone, or is small enough.
      const half = calls.length >> 1;
      await this.#commit(calls.slice(0, half), mayAssumeNew);
      await this.#commit(calls.slice(half), mayAssumeNew);
      return;
    }
    for (const settle of settlers) settle();
    return this.#commit(deferred);
  }
}
