import type { Log } from "../../base/log.js";
import type { Masker } from "../../base/masker.js";
import type { Store } from "../../platform/store/store.js";
import { LogQuota, logWriter, type NewLogEntry } from "../logs/task-log.js";
import { LOG_LEVELS, type LogLevel } from "./plan.js";
import type { Step } from "./run.js";

const NODE_LOG_LINES = 1000;

/** Keeps what steps log: in the database by run, and in the node's log with the run and step on each line. */
export class StepLog {
  readonly #store: (entry: NewLogEntry) => Promise<unknown>;

  constructor(
    store: Store,
    private readonly log: Log,
  ) {
    this.#store = logWriter(store);
  }

  /** The log of one attempt. Give it whole lines, or a secret may be split between two calls. */
  open({ run, plan }: Step, masker: Masker): (level: LogLevel, text: string) => void {
    const quota = new LogQuota();
    let lines = NODE_LOG_LINES;
    return (level, raw) => {
      if (quota.spent || LOG_LEVELS.indexOf(level) < LOG_LEVELS.indexOf(plan.logLevel)) return;
      const text = quota.take(masker.text(raw));
      const about = { run: run.id, step: plan.name };
      for (const line of text.split("\n", Math.max(lines, 0))) {
        lines--;
        this.log[level](about, "%s", line);
      }
      // A log line is not worth holding a step for while the database is away.
      this.#store({ task: run.id, kind: "step", source: plan.name, level, text }).catch(() => {});
    };
  }
}
