import { ask } from "../asking/ask.js";
import type { Decision, Question } from "../asking/protocol.js";
import { ALWAYS, answerText, DENY, permission, question } from "../asking/questions.js";

const PERMISSION_KEYS: Record<string, string> = { y: "allow", a: "always", n: "deny" };

/** A stub's prompts. Each takes a key in the pane or an answer from the node, whichever comes first. */
export class StubDialog {
  private onKey?: (key: string) => void;
  private readonly always = new Set<string>();

  constructor(private readonly show: (text: string) => void) {}

  /** False unless `input` is one key for an open dialog. A paste is never that, so no message can answer. */
  takesKey(input: string): boolean {
    if (input.length !== 1 || !this.onKey) return false;
    this.onKey(input);
    return true;
  }

  /** Resolves to whether it was allowed. */
  async askPermission(command: string, interrupted: AbortSignal): Promise<boolean> {
    if (!this.always.has(command)) {
      this.show(`The stub would run: ${command}\nPress y to allow it, a to allow it always, or n to deny it.`);
      const asked = permission({ tool: "shell", what: command, folder: process.cwd() });
      const decision = await this.decide(asked, (key) => PERMISSION_KEYS[key], interrupted);
      if (decision?.choice === DENY.id) this.show(`Denied: ${command}${decision.text ? ` (${decision.text})` : ""}`);
      if (!decision || decision.choice === DENY.id) return false;
      if (decision.choice === ALWAYS.id) this.always.add(command);
    }
    this.show(`Allowed: ${command}`);
    return true;
  }

  /** `line` is the question and then its options, with `|` between them. */
  async askQuestion(line: string, interrupted: AbortSignal): Promise<void> {
    const [text = "", ...labels] = line.split("|").map((part) => part.trim());
    const options = labels.map((label) => ({ label }));
    const asked = question(text, options);
    this.show(asked.detail);
    const decision = await this.decide(asked, (key) => options[Number(key) - 1] && key, interrupted);
    if (decision) this.show(`Answered: ${answerText(decision, options)}`);
  }

  private async decide(
    asked: Question,
    choiceOf: (key: string) => string | undefined,
    interrupted: AbortSignal,
  ): Promise<Decision | undefined> {
    const withdrawn = new AbortController();
    let pressed: Decision | undefined;
    this.onKey = (key) => {
      const choice = choiceOf(key);
      if (!choice) return;
      pressed ??= { choice };
      withdrawn.abort();
    };
    const withdraw = (): void => withdrawn.abort();
    interrupted.addEventListener("abort", withdraw);
    const decision = interrupted.aborted ? undefined : await ask(asked, withdrawn.signal);
    this.onKey = undefined;
    return decision ?? pressed;
  }
}
