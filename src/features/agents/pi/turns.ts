import { existsSync } from "node:fs";
import { systemClock } from "../../../base/clock.js";
import type { Entry } from "../journal.js";
import { type Ending, TurnRecorder } from "../turns.js";
import type { Pi } from "./api.js";
import { failureOf, type Refusal } from "./failure.js";

/** Follows Pi's turns. Its events come for each try, so the returned function must be called once Pi is idle. */
export function followTurns(pi: Pi, folder: string, writeEntry: (entry: Entry) => void): () => void {
  const recorder = new TurnRecorder(folder, writeEntry);
  /** How the turn under way would end if nothing more came. */
  let ending: Ending | undefined;
  let refusal: Refusal = {};

  pi.on("session_start", ({ reason }, { sessionManager }) => {
    const cause = existsSync(sessionManager.getSessionFile() ?? "") ? "resumed" : "started";
    if (reason !== "reload") writeEntry({ reset: { at: systemClock.now(), cause } });
  });
  pi.on("session_compact", () => writeEntry({ reset: { at: systemClock.now(), cause: "compacted" } }));

  pi.on("agent_start", () => {
    if (!ending) recorder.progressed();
    ending ??= { outcome: "completed" };
  });
  for (const step of ["message_update", "tool_execution_update", "tool_execution_end"]) {
    pi.on(step, () => recorder.progressed());
  }
  pi.on("after_provider_response", ({ status = 200, headers }) => {
    refusal = status >= 400 ? { status, headers } : {};
  });
  pi.on("message_end", ({ message }, context) => {
    if (message?.role !== "assistant") return;
    if (message.stopReason === "aborted" || context.signal?.aborted) ending = { outcome: "interrupted" };
    else if (message.stopReason !== "error") ending = { outcome: "completed" };
    else ending = failureOf(message.errorMessage ?? "The model failed.", refusal);
    refusal = {};
    // Pi would try three more times, though the limit has hours to go.
    if (ending.outcome === "limited") context.abort();
    else if (ending.outcome === "failed") recorder.retries(ending.detail ?? "");
  });
  pi.on("agent_settled", ({ aborted }) => {
    if (aborted && ending && ending.outcome !== "limited") ending = { outcome: "interrupted" };
  });

  return () => {
    if (ending) recorder.ended(ending);
    ending = undefined;
  };
}
