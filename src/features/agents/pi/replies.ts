import { systemClock } from "../../../base/clock.js";
import { leaveReply, type Opener, openerOf } from "../../seats/runtimes/asking/replies.js";
import { type Pi, textOf } from "./api.js";

/** Leaves the last words of each turn that a person began. The returned function must be called once Pi is idle. */
export function followReplies(pi: Pi): () => void {
  let turn: { opener: Opener | undefined } | undefined;
  pi.on("message_end", ({ message }) => {
    if (message?.role === "user") turn ??= { opener: openerOf(textOf(message), systemClock.now()) };
    if (message?.role !== "assistant" || message.stopReason !== "stop") return;
    leaveReply(turn?.opener, textOf(message), systemClock.now());
    turn = undefined;
  });
  return () => {
    turn = undefined;
  };
}
