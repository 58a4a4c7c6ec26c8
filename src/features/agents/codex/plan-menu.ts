import { existsSync } from "node:fs";
import { RigError } from "../../../api/errors.js";
import { sha256 } from "../../../base/secrets.js";
import type { Pane } from "../../../platform/tmux/pane.js";
import { paste } from "../../../platform/tmux/paste.js";
import { parseAsked } from "../../seats/runtimes/asking/listener.js";
import { ALLOW, refusal } from "../../seats/runtimes/asking/questions.js";
import type { Prompt } from "../../seats/runtimes/prompt.js";
import { dialogPrompt } from "../../seats/runtimes/screen-prompts.js";
import { readFrom } from "../journal.js";
import type { AgentObserver } from "../observer.js";
import { activityOn, footOf } from "../screen.js";
import { planFile } from "./plan.js";

const FIRST_OPTION = /^[\s›]*1\. Yes, implement this plan/;
const CLOSE_MS = 5000;

/** The plan that Codex's menu asks about, if that is on the screen. */
export async function planMenu(pane: Pane, observer: AgentObserver, folder: string): Promise<Prompt | undefined> {
  const file = planFile(folder);
  const isShown = async (): Promise<boolean> => {
    const screen = await observer.screen();
    return activityOn(screen) === "needs_input" && footOf(screen).some((line) => FIRST_OPTION.test(line));
  };
  const saved = existsSync(file) ? readFrom(file, 0).toString() : "";
  const asked = saved && parseAsked(saved);
  if (!asked || !(await isShown())) return undefined;
  return {
    id: sha256(saved).slice(0, 16),
    summary: `${pane.row.name} ${asked.summary}`,
    detail: asked.detail,
    choices: asked.choices,
    async answer(choice, text) {
      const menu = await dialogPrompt(pane, pane.row.name);
      if (readFrom(file, 0).toString() !== saved || !(await isShown())) return false;
      if (!(await menu.answer("keys", choice === ALLOW.id ? "1" : "Escape"))) return false;
      const options = { onScreen: true, timeoutMs: CLOSE_MS, signal: observer.closing };
      const closed = await observer.until(async () => !(await isShown()) || undefined, options);
      if (choice === ALLOW.id || !text?.trim()) return true;
      const words = { key: "plan", text: refusal({ choice, text }), avoidQuestions: true };
      if (closed && (await paste(pane, words)) === "pasted") return true;
      const message = `The plan was turned down, but ${pane.row.name}'s pane is in use, so your text was not typed.`;
      throw new RigError("timeout", message, `Give it with \`rig send ${pane.row.name} "..."\`.`);
    },
  };
}
