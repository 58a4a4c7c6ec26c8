import type { ContextReset } from "../seats/runtimes/signals.js";
import type { Action, Cause } from "./state.js";

export const GO_ON = "Go on from where you stopped.";

const CAUSES: Record<Cause, string> = {
  limit: "Your usage limit has ended.",
  hold: "You were paused, and may work again.",
  error: "Your last turn ended in an error of the model.",
  full: "Your context was full.",
  compacted: "Your context was full.",
  answer: "Your last turn did not finish, and the operator asks you to try again.",
};

const RESETS: Record<ContextReset["cause"], string> = {
  started: "You were started afresh.",
  resumed: "You were restarted.",
  compacted: "Your conversation was compacted.",
};

export function promptText({ cause, reset, items }: Extract<Action, { do: "prompt" }>): string {
  const holding = items.length > 0 && `You hold ${items.join(", ")}; rig_queue_show gives each in full.`;
  return [cause && CAUSES[cause], reset && RESETS[reset], holding, GO_ON].filter(Boolean).join(" ");
}

export function reminderText(items: string[], claimed: boolean): string {
  const [state, step] = claimed
    ? ["You are idle, and still hold", "Finish the work and close it with rig_queue_done"]
    : ["You are idle, and have not taken", "Claim it with rig_queue_next"];
  return `Reminder: ${state} ${items.join(", ")}. ${step}, or say what blocks it with rig_queue_block.`;
}
