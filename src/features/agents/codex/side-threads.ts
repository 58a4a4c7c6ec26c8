import { systemClock } from "../../../base/clock.js";
import { appendSpend } from "../../seats/runtimes/spend.js";
import type { Rpc } from "./connection.js";
import { codexTokens } from "./tokens.js";

type UsageRpc = Rpc & {
  params?: { tokenUsage?: Record<"last" | "total", Record<string, number>> };
  result?: { model?: string };
};

/** Records what is spent in the threads that have no rollout, such as the one that thinks of a title. */
export function sideThreadRecorder(spendFile: string): (rpc: UsageRpc) => void {
  const models = new Map<string, string>();
  return ({ method, result, params: { threadId = "", tokenUsage } = {} }) => {
    if (result?.thread?.ephemeral) models.set(result.thread.id, result.model ?? "");
    if (method === "thread/closed") models.delete(threadId);
    const model = models.get(threadId);
    if (model === undefined || !tokenUsage) return;
    const { last, total } = tokenUsage;
    const tokens = codexTokens(last.inputTokens, last.cachedInputTokens, last.cacheWriteInputTokens, last.outputTokens);
    // A notification can be repeated, and only a new total is a new response.
    appendSpend(spendFile, { id: `${threadId} ${total.totalTokens}`, at: systemClock.now(), model, ...tokens });
  };
}
