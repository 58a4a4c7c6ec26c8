import { attempt, type RigError } from "../../../api/errors.js";
import { stepFailure } from "../../../api/runs.js";
import { field } from "../../../base/json.js";
import type { Reply } from "../../../platform/http/message.js";
import { retryAfterMs } from "../../../platform/http/retry-after.js";
import { asText } from "../../../platform/templates/pieces.js";
import type { Attempt } from "../action.js";
import { bodyOf, refusal } from "../actions/request.js";
import type { Answer, Provider } from "./provider.js";

/** Both OpenAI and Anthropic answer some of these with 429, as they do a rate limit. */
const BILLING_CODE = /insufficient_quota|billing|credit_balance|(spend|usage)_limit/;
const BILLING_MESSAGE = /credit balance is too low|reached your .*usage limit/i;
const TOO_LONG = /context[_ ](length|window|size)|(prompt|input) (is )?too long|string_above_max_length/i;

/** Says why the API gave no answer. Its `error` is an object with a message and codes, or with Ollama, text. */
export function explainRefusal(call: Attempt, provider: Provider, reply: Reply): RigError {
  const { status } = reply;
  const error = field(
    attempt(() => bodyOf(reply)),
    "error",
  );
  const codes = [field(error, "type"), field(error, "code"), field(field(error, "details"), "error_code")]
    .map(asText)
    .join(" ");
  const said = call.mask(asText(field(error, "message") ?? error ?? reply.text)).slice(0, 500);
  const fail = (what: string, hint: string, final = true): RigError =>
    stepFailure(`${what} (${status}: ${said})`, hint, { final, retryAfterMs: retryAfterMs(reply, call.clock) });
  if (status === 401) {
    return fail("The model's API refused the key", `Set ${provider.keyVariable} to a valid one, then resume the run.`);
  }
  if (status === 402 || BILLING_CODE.test(codes) || BILLING_MESSAGE.test(said)) {
    return fail("The account's quota is spent", "Add credit or raise its spend limit, then resume the run.");
  }
  if (status === 429) {
    const hint = "With `on_failure: retry` the step waits as long as the API asks.";
    return fail("The model's rate limit was reached", hint, false);
  }
  if (status === 413 || TOO_LONG.test(`${codes} ${said}`)) {
    const hint = "Shorten it with a `truncate_text` step, or choose another model.";
    return fail("The prompt is too long for the model's context", hint);
  }
  if (status === 404 && /model/i.test(`${codes} ${said}`)) {
    return fail("The model was not found", `Set \`model\` or ${provider.modelVariable} to one that the server has.`);
  }
  if (status === 400 && /temperature|effort|think/i.test(said)) {
    const hint =
      "Remove `temperature`, or change `reasoning_effort`. A model that reasons takes a temperature only with `none`, if at all.";
    return fail("The model does not take these settings", hint);
  }
  if ([400, 403, 404, 422].includes(status))
    return fail("The model's API refused the request", "Correct what it names.");
  return refusal(call, reply);
}

/** Throws unless the answer is whole and holds text. */
export function checkAnswer({ ending, reason, text }: Answer): void {
  const empty = text.trim() === "";
  if (ending === "declined") throw stepFailure(`The model declined: ${asText(reason)}`, "Change the prompt.");
  if (ending === "cut") {
    throw stepFailure(
      `The model's answer was cut off at its length limit${empty ? ", before any text" : ""} (${asText(reason)}).`,
      "Raise `max_tokens`, which also counts reasoning, lower `reasoning_effort`, or ask for less.",
    );
  }
  const again = "`on_failure: retry` asks again.";
  if (ending === "broken") throw stepFailure(`The model did not finish its answer (${asText(reason)}).`, again);
  if (empty) throw stepFailure("The model's answer is empty.", `Change the prompt. ${again}`);
}
