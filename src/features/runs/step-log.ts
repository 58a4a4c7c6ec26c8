import { MIB } from "../../api/limits.js";
import type { Log } from "../../base/log.js";
import type { Masker } from "../../base/masker.js";
import type { Store } from "../../platform/store/store.js";
import { LOG_LEVELS, type LogLevel } from "./plan.js";
import type { Step } from "./run.js";
import { stepLogs } from "./tables.js";

const KEPT_CHARACTERS = MIB;
const NODE_LOG_LINES = 1000;

type Entry = Pick<typeof stepLogs.$inferInsert, "run" | "step" | "level" | "text">;

/** Keeps what steps log: in the database by run, and in the node's log with the run and step on each line. */
export class StepLog {
  readonly #store: (entry: Entry) => Promise<unknown>;

  constructor(
    store: Store,
    private readonly log: Log,
  ) {
    this.#store = store.operation(async (tx, entries: Entry[]) =>
      entries.map((entry) => tx.insert(stepLogs, { ...entry, seq: tx.seq(), at: tx.now, size: entry.text.length })),
    );
  }

  /** The log of one attempt. Give it whole lines, or a secret may be split between two calls. */
  open({ run, plan }: Step, masker: Masker): (level: LogLevel, text: string) => void {
    let room = KEPT_CHARACTERS;
    let lines = NODE_LOG_LINES;
    return (level, raw) => {
      if (room <= 0 || LOG_LEVELS.indexOf(level) < LOG_LEVELS.indexOf(plan.logLevel)) return;
      const masked = masker.text(raw);
      const text = masked.length < room ? masked : `${masked.slice(0, room)}\n… (the rest of this log is not kept)`;
      room -= Math.max(masked.length, 100);
      const about = { run: run.id, step: plan.name };
      for (const line of text.split("\n", Math.max(lines, 0))) {
        lines--;
        this.log[level](about, "%s", line);
      }
      // A log line is not worth holding a step for while the database is away.
      this.#store({ ...about, level, text }).catch(() => {});
    };
  }
}
