import { choice } from "../../alerts/definition.js";
import { ask } from "../../seats/runtimes/asking/ask.js";
import { isPreapproved } from "../../seats/runtimes/asking/preapproved.js";
import type { Decision, Question } from "../../seats/runtimes/asking/protocol.js";
import {
  ALLOW,
  ALWAYS,
  answerText,
  DENY,
  permission,
  question,
  refusal,
} from "../../seats/runtimes/asking/questions.js";
import type { Context, DialogOptions, Event, Pi } from "./api.js";

const YES = /^(yes|allow|approve)( once)?$/i;
const NO = /^(no|deny|block|reject)$/i;

/** Shows Pi's own dialog and asks an operator. Whichever answers first closes the other. */
async function race<T>(
  show: (options: DialogOptions) => Promise<T>,
  options: DialogOptions | undefined,
  asked: Question,
  resultOf: (decision: Decision) => T,
): Promise<T> {
  const over = new AbortController();
  const signal = options?.signal ? AbortSignal.any([options.signal, over.signal]) : over.signal;
  const inPane = show({ ...options, signal }).finally(() => over.abort());
  const decision = await Promise.race([ask(asked, over.signal), inPane.then(() => undefined)]);
  if (!decision) return inPane;
  over.abort();
  return resultOf(decision);
}

/**
 * Pi asks nothing itself, but its extensions do, through one `ui` object that they all share. This wraps its dialogs.
 * A yes-or-no about a tool call is a permission prompt.
 */
export function sharePrompts(pi: Pi, allowed: string[]): void {
  const always = new Set<string>();
  /** Calls are checked one at a time, each just after its start is announced. */
  let call: Event | undefined;
  pi.on("tool_execution_start", (event) => {
    call = event;
  });
  pi.on("tool_execution_end", ({ toolCallId }) => {
    if (call?.toolCallId === toolCallId) call = undefined;
  });

  function confirm(
    text: string,
    context: Context,
    show: (options: DialogOptions) => Promise<boolean>,
    options?: DialogOptions,
  ): Promise<boolean> {
    const command = call?.toolName === "bash" ? call.args?.command : undefined;
    const what = command ?? (call && JSON.stringify(call.args, null, 2));
    const key = JSON.stringify([text, call?.toolName, what]);
    // The dialog must name the command, or it may be about something else.
    if (always.has(key) || (command && text.includes(command) && isPreapproved(command, allowed)))
      return Promise.resolve(true);
    const asked =
      call?.toolName && what
        ? permission({ tool: call.toolName, what, folder: context.cwd, notes: [`Asks: ${text}`] })
        : { summary: `asks: ${text}`, detail: text, choices: [choice(ALLOW.id, "Yes"), ALWAYS, choice(DENY.id, "No")] };
    return race(show, options, asked, (decision) => {
      if (decision.choice === ALWAYS.id) always.add(key);
      if (decision.choice !== DENY.id) return true;
      if (decision.text?.trim()) pi.sendUserMessage(refusal(decision), { deliverAs: "steer" });
      return false;
    });
  }

  pi.on("session_start", (_event, context) => {
    const { ui } = context;
    const own = { ...ui };
    ui.confirm = (title, message, options) =>
      confirm(`${title}\n${message}`, context, (shown) => own.confirm(title, message, shown), options);
    ui.input = (title, placeholder, options) =>
      race(
        (shown) => own.input(title, placeholder, shown),
        options,
        question(title, [], /pass(word|phrase)|token|secret|key/i.test(title) ? "secret" : "plain"),
        ({ text }) => text,
      );
    ui.select = async (title, labels, options) => {
      const show = (shown: DialogOptions): Promise<string | undefined> => own.select(title, labels, shown);
      const [yes, no] = [YES, NO].map((pattern) => labels.find((label) => pattern.test(label)));
      if (call && yes && no && labels.length === 2) {
        return (await confirm(title, context, async (shown) => (await show(shown)) === yes, options)) ? yes : no;
      }
      const listed = labels.map((label) => ({ label }));
      return race(show, options, question(title, listed, "none"), (decision) => answerText(decision, listed));
    };
  });
}
