import type { Pane } from "../../platform/tmux/pane.js";
import { PromptListener } from "../seats/runtimes/asking/listener.js";
import type { Prompt } from "../seats/runtimes/prompt.js";
import { dialogPrompt } from "../seats/runtimes/screen-prompts.js";
import { planMenu } from "./codex/plan-menu.js";
import type { AgentObserver } from "./observer.js";

/** An agent reports a dialog a moment before it says what that asks, and for a moment after the answer. */
const DESCRIBE_MS = 2000;

/** What an agent asks: in its own words if it gives them, and otherwise as its screen. */
export class AgentDialogs {
  private readonly listener?: PromptListener;
  /** Runs while a reported dialog may yet be described. */
  private waiting?: NodeJS.Timeout;
  private undescribed = false;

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
    if (!prompt.asked.checkScreen) return prompt;
    return { ...prompt, answer: async (choice, text) => (await this.showsDialog()) && prompt.answer(choice, text) };
  }

  private async showsDialog(): Promise<boolean> {
    const shown = await this.observer.screenState();
    return shown !== "idle" && shown !== "running";
  }

  private stopWaiting(): void {
    clearTimeout(this.waiting);
    this.waiting = undefined;
    this.undescribed = false;
  }
}
