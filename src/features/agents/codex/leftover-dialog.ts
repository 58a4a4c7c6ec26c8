import type { Pane } from "../../../platform/tmux/pane.js";
import { dialogPrompt } from "../../seats/runtimes/screen-prompts.js";
import type { AgentObserver } from "../observer.js";
import { footOf } from "../screen.js";

const SUBAGENT_DIALOG = /esc to cancel or o to open thread/i;
const SETTLE_MS = 5000;

/** Codex leaves a subagent's dialog on the screen after its request was answered. Escape then only closes it. */
export async function closeLeftoverDialog(pane: Pane, observer: AgentObserver, signal: AbortSignal): Promise<void> {
  const leftover = async (): Promise<true | undefined> => {
    const dialog = await dialogPrompt(pane, pane.row.name);
    const shown = footOf(dialog.detail.split("\n")).some((line) => SUBAGENT_DIALOG.test(line));
    // While Codex waits for any answer, the dialog may be a live one.
    return (
      (shown &&
        !signal.aborted &&
        observer.reportedState() !== "needs_input" &&
        (await dialog.answer("keys", "Escape"))) ||
      undefined
    );
  };
  await observer.until(leftover, { onScreen: true, timeoutMs: SETTLE_MS, signal });
}
