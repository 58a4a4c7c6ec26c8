import { systemClock } from "../../../base/clock.js";
import { leaveReply, type Opener, openerOf } from "../../seats/runtimes/asking/replies.js";
import type { Rpc } from "./connection.js";

/** Gives a listener for the app server's notifications, which leaves the last words of each turn that a person began. */
export function followReplies(): (rpc: Rpc) => void {
  const turns = new Map<string | undefined, { opener: Opener | undefined; text?: string | undefined }>();
  return ({ method, params: { threadId, item, turn: ended } = {} }) => {
    const turn = turns.get(threadId);
    if (method === "turn/completed") {
      if (ended?.status === "completed") leaveReply(turn?.opener, turn?.text, systemClock.now());
      turns.delete(threadId);
    }
    if (method !== "item/completed" || !item) return;
    if (turn) turn.text = item.type === "agentMessage" ? item.text : undefined;
    else if (item.type === "userMessage") {
      const prompt = item.content?.map(({ text }) => text).join("\n") ?? "";
      turns.set(threadId, { opener: openerOf(prompt, systemClock.now()) });
    }
  };
}
