import type { NodeClient } from "../../api/client/node-client.js";
import { parseUserJson } from "../../api/data.js";
import { RigError } from "../../api/errors.js";
import { type Field, takesJson } from "../../api/fields.js";
import { verbsIn } from "../../api/verb.js";
import * as VERBS from "../../api/verbs/index.js";
import { outcomeOf } from "./outcomes.js";
import type { Outcome, Params } from "./protocol.js";

/** All that the page can do: the verbs whose declarations allow it. */
const ACTIONS = verbsIn(VERBS).filter(({ verb }) => verb.page === true);

/** Every parameter is text. A flag is set by any. */
function inputFrom(field: Field, text: string | undefined): unknown {
  // The page acts as the operator, whatever it is sent.
  if (text === undefined || field.routes === "source") return undefined;
  if (takesJson(field)) return parseUserJson(field.content?.what ?? "data", text);
  if (field.type === "boolean") return true;
  if (field.type === "array") return text.split(",");
  return field.type === "string" ? text : Number(text);
}

/**
 * `params` are the verb's inputs, with `on` for the host to run it on, and `seen` and `version` for a `Seen`. Only the
 * paths in `attach` are attached: the page cannot name a file of this host.
 */
export async function performAction(
  client: NodeClient,
  name: string,
  params: Params,
  attach: string[],
): Promise<Outcome> {
  const verb = ACTIONS.find(({ path }) => path.join(".") === name)?.verb;
  if (!verb) throw new RigError("invalid_argument", `The page cannot do "${name}".`, "Reload the page.");
  const input = Object.entries(verb.input).map(([key, field]) => [key, inputFrom(field, params[key])]);
  const { on: host, seen: subject, version = "" } = params;
  const seen = subject === undefined ? undefined : { subject, version };
  const result = await verb.perform(client, { ...Object.fromEntries(input), attach }, { host, seen });
  const failure = verb.pageFailure?.(result);
  if (failure) throw failure;
  return outcomeOf(verb, result);
}
