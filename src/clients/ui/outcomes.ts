import { RigError } from "../../api/errors.js";
import type { Fields } from "../../api/fields.js";
import type { Verb } from "../../api/verb.js";
import { interrupt, move, queue, runs, send } from "../../api/verbs/index.js";
import type { Outcome } from "./protocol.js";

interface Reader {
  verb: object;
  read(result: unknown): Outcome;
}

function reader<F extends Fields, Args, Result>(
  verb: Verb<F, Args, Result>,
  read: (result: Result) => Outcome,
): Reader {
  return { verb, read };
}

const READERS = [
  reader(send, ({ ok, sessionName, reason, status }) => {
    if (ok) return {};
    throw new RigError("command_failed", `${sessionName} did not get it: ${reason ?? status}`, "Your text is kept.");
  }),
  reader(interrupt, ({ sessionName, interrupted }) => ({ note: interrupted ? undefined : `${sessionName} was idle.` })),
  reader(move, (moved) => ({
    note: moved.flatMap(({ name, to, detail }) => (detail ? `${name} is on ${to}: ${detail}` : [])).join("\n"),
  })),
  reader(queue.create, ({ item }) => ({ made: item.qitemId })),
  reader(queue.handoff, ({ created }) => ({ made: created.qitemId })),
  reader(runs.resume, ({ warnings }) => ({ note: warnings.join("\n") || undefined })),
];

/** Throws for a result that is a failure. */
export function outcomeOf(verb: object, result: unknown): Outcome {
  return READERS.find((each) => each.verb === verb)?.read(result) ?? {};
}
