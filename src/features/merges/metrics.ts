import { MERGE_ENDINGS, OPEN_MERGE_STATES } from "../../api/client/merges.js";
import type { Instruments } from "../../platform/metrics/instruments.js";
import type { Merges } from "./merges.js";

export function mergeMetrics(make: Instruments, { merges: { self, entries } }: { merges: Merges }): void {
  const help = "Changes that have left this host's merge queues.";
  const ended = make.counter({ name: "rig_merges_total", help, label: "outcome" }, MERGE_ENDINGS);
  entries.onChange.push((tx, { entry, finishedAt }) => {
    if (finishedAt !== null && entry.host === self) tx.afterCommit(() => ended.inc({ outcome: entry.state }));
  });
  make.gauge({ name: "rig_merges_open", help: "Changes in this host's merge queues.", label: "state" }, () => {
    const own = [...entries.open.values()].filter(({ entry }) => entry.host === self || entry.state === "sending");
    return OPEN_MERGE_STATES.map((state) => [state, own.filter(({ entry }) => entry.state === state).length]);
  });
}
