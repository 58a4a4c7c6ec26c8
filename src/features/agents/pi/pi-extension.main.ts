// Runs inside Pi, which loads it anew for each conversation.

import type { Server } from "node:net";
import { saveContextWindow } from "../context-window.js";
import { openInbox } from "../inbox.js";
import { type Entry, messageIdIn, record } from "../journal.js";
import { type Context, type Pi, textOf } from "./api.js";
import { sharePrompts } from "./prompts.js";
import { followReplies } from "./replies.js";
import { type PiSetup, SETUP_VARIABLE } from "./setup.js";
import { followTurns } from "./turns.js";

const SETTLE_MS = 50;

export default function extension(pi: Pi): void {
  const setup: PiSetup = JSON.parse(process.env[SETUP_VARIABLE] ?? "");
  const writeEntry = (entry: Entry): void => record(setup.folder, entry);
  const endTurn = followTurns(pi, setup.folder, writeEntry);
  const forgetOpener = followReplies(pi);
  sharePrompts(pi, setup.allow ?? []);
  let inbox: Server | undefined;
  let dialogs = 0;
  let settling: NodeJS.Timeout | undefined;
  /** Kept here and not in Pi's queue, which Esc empties into the person's draft. */
  let waiting: string | undefined;

  function submit(): void {
    if (waiting !== undefined) pi.sendUserMessage(waiting, { deliverAs: "steer" });
    waiting = undefined;
  }

  function report(context: Context): void {
    clearTimeout(settling);
    if (context.isIdle()) {
      endTurn();
      forgetOpener();
    }
    writeEntry({ state: dialogs > 0 ? "needs_input" : context.isIdle() ? "idle" : "running" });
    if (dialogs === 0 && context.isIdle()) submit();
  }

  /** The end of a run may be followed by a retry or a compaction, and not every version tells when those are over. */
  function reportOnceIdle(context: Context): void {
    clearTimeout(settling);
    settling = setTimeout(() => (context.isIdle() ? report(context) : reportOnceIdle(context)), SETTLE_MS).unref();
  }

  for (const [name, config] of Object.entries(setup.mcpServers)) pi.registerMcpServer?.(name, config);

  pi.on("session_start", async (_event, context) => {
    inbox = await openInbox(
      setup.inbox,
      (text) => {
        waiting = text;
        report(context);
      },
      (command) => (command === "interrupt" ? context.abort() : context.compact()),
    );
    const { sessionManager: session } = context;
    writeEntry({
      inbox: setup.inbox,
      takesCommands: true,
      conversation: { id: session.getSessionId(), file: session.getSessionFile() ?? "" },
    });
    report(context);
  });
  pi.on("session_shutdown", () => {
    clearTimeout(settling);
    inbox?.close();
    writeEntry({ state: "unknown", dropped: waiting && messageIdIn(waiting) });
  });

  pi.on("agent_start", (_event, { model }) => saveContextWindow(setup.folder, model?.contextWindow));
  pi.on("agent_start", (_event, context) => report(context));
  pi.on("session_before_compact", (_event, context) => report(context));
  for (const end of ["agent_end", "session_compact", "session_compact_failed"]) {
    pi.on(end, (_event, context) => reportOnceIdle(context));
  }
  for (const [event, step] of Object.entries({ ui_prompt_start: 1, ui_prompt_end: -1 })) {
    pi.on(event, (_event, context) => {
      dialogs = Math.max(0, dialogs + step);
      report(context);
      if (!context.isIdle()) reportOnceIdle(context);
    });
  }

  pi.on("turn_end", ({ message }, context) => {
    if (message?.stopReason === "toolUse" && !context.signal?.aborted) submit();
  });
  pi.on("message_start", ({ message }) => {
    if (message?.role === "user") writeEntry({ prompt: messageIdIn(textOf(message)) });
  });
}
