import { randomUUID } from "node:crypto";
import { tokenCount } from "../agents/file-format.js";
import type { Engine } from "../runs/engine.js";
import { toResponse, type UsageStore } from "./usage-store.js";

/** Counts each answer to an `llm_invoke` step, in the commit of its event. Its workflow stands for a seat and a rig. */
export function countSteps(engine: Engine, usageStore: UsageStore): void {
  engine.attempts.onEvent.push(async (tx, run, kind, data) => {
    if (kind !== "llm.usage") return;
    const workflow = `workflow:${run.row.name}`;
    const spend = {
      id: randomUUID(),
      at: tx.now,
      model: String(data.model),
      provider: String(data.provider),
      input: tokenCount(data.input_tokens),
      cacheRead: tokenCount(data.cache_read_tokens),
      cacheWrite: tokenCount(data.cache_write_tokens),
      output: tokenCount(data.output_tokens),
    };
    await usageStore.record(tx, [toResponse(spend, { seat: workflow, rig: workflow, item: "" }, tx.now)]);
  });
}
