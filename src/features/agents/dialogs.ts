import type { Pane } from "../../platform/tmux/pane.js";
import { PromptListener } from "../seats/runtimes/asking/listener.js";
import { DENY } from "../seats/runtimes/asking/questions.js";
import type { Prompt } from "../seats/runtimes/prompt.js";
import { dialogPrompt } from "../seats/runtimes/screen-prompts.js";
import { denyAndConfirm } from "./claude/denial.js";
import { closeLeftoverDialog } from "./codex/leftover-dialog.js";
import { planMenu } from "./codex/plan-menu.js";
import type { AgentObserver } from "./observer.js";

/** An agent reports a dialog a moment before it says what that asks, and for a moment after the answer. */
const DESCRIBE_MS = 2000;
const DRAW_MS = 5000;

/** What an agent asks: in its own words if it gives them, and otherwise as its screen. */
export class AgentDialogs {
  private readonly listener?: PromptListener;
  /** Runs while a reported dialog may yet be described. */
  private waiting?: NodeJS.Timeout;
  private undescribed = false;
  private tidying?: AbortController;

  constructor(
    home: string,
    private readonly folder: string,
    private readonly pane: Pane,
    private readonly observer: AgentObserver,
  ) {
    this.listener = PromptListener.open(home, pane, pane.row.name, () => {
      this.stopWaiting();
      observer.announce(true);
    });
    observer.closing.addEventListener("abort", () => {
      this.stopWaiting();
      this.tidying?.abort();
      this.listener?.close();
    });
  }

  /** Also true for a prompt that has no dialog. */
  async isAsking(): Promise<boolean> {
    await this.listener?.ready;
    if (this.observer.reportedState() !== "needs_input") this.stopWaiting();
    return (await this.described()) !== undefined;
  }

  async prompt(): Promise<Prompt | undefined> {
    const { listener, observer, pane } = this;
    const prompt = await this.described();
    if (prompt) return prompt;
    if (!listener || this.undescribed || observer.reportedState() !== "needs_input")
      return dialogPrompt(pane, pane.row.name);
    this.waiting ??= setTimeout(() => {
      this.undescribed = true;
      observer.announce(true);
    }, DESCRIBE_MS).unref();
    return undefined;
  }

  private async described(): Promise<Prompt | undefined> {
    const { listener, observer, pane, folder } = this;
    const prompt = listener?.current;
    if (!prompt) return observer.reportedState() === "idle" ? planMenu(pane, observer, folder) : undefined;
    const answer = async (choice: string, text: string | undefined): Promise<boolean> => {
      if (prompt.asked.checkScreen && !(await this.showsDialog(prompt))) return false;
      const send = (): Promise<boolean> => prompt.answer(choice, text);
      if (prompt.asked.checkScreen && choice === DENY.id) return denyAndConfirm(observer, pane.row.name, send);
      const taken = await send();
      if (observer.report.launch?.runtime === "codex") this.tidyUp();
      return taken;
    };
    return { ...prompt, answer };
  }

  /** With no dialog on the screen, it has either yet to be drawn, or been answered and will soon be withdrawn. */
  private async showsDialog(prompt: Prompt): Promise<boolean> {
    const { observer, listener } = this;
    const look = async (): Promise<boolean | undefined> => {
      const shown = await observer.screenState();
      if (listener?.current !== prompt) return false;
      return shown === "idle" || shown === "running" ? undefined : true;
    };
    return (await observer.until(look, { onScreen: true, timeoutMs: DRAW_MS, signal: observer.closing })) ?? false;
  }

  /** One at a time, since a second Escape would interrupt the agent. */
  private tidyUp(): void {
    this.tidying?.abort();
    this.tidying = new AbortController();
    // If tmux does not answer, the dialog is left for a person to close.
    closeLeftoverDialog(this.pane, this.observer, this.tidying.signal).catch(() => {});
  }

  private stopWaiting(): void {
    clearTimeout(this.waiting);
    this.waiting = undefined;
    this.undescribed = false;
  }
}
