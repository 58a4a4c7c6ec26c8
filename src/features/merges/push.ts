import { RigError } from "../../api/errors.js";
import { Masker, urlPasswords } from "../../base/masker.js";
import { KeyedMutex } from "../../base/mutex.js";
import { reasonOf } from "../../platform/git/git.js";
import { DISMISS } from "../alerts/definition.js";
import { preview } from "../messages/notices.js";
import type { Attempt } from "../runs/action.js";
import type { Merges } from "./merges.js";
import type { MergeRow } from "./tables.js";
import { RETRY } from "./waiting.js";

/** With the engine's growing pauses, about half an hour. The next landing pushes again in any case. */
export const PUSH_ATTEMPTS = 10;
const TIMEOUT_MS = 5 * 60_000;

/** The step that pushes a branch after a landing. A push that fails is an alert, and holds up no change. */
export function pusher(merges: Merges): (row: MergeRow, call: Attempt) => Promise<void> {
  const { entries, parts } = merges;
  const pushes = new KeyedMutex();
  /** By subject, the run that pushed last. It alone tries again. */
  const latest = new Map<string, string>();

  const unpushed = parts.alerts.define({
    code: "merge.unpushed",
    severity: "warning",
    kind: "step",
    answer: async (answer) => {
      const { subject } = answer.alert;
      if (answer.choice === DISMISS.id) {
        latest.set(subject, "");
        return parts.alerts.dismiss(answer);
      }
      const [rig = "", into = ""] = subject.split(":");
      const failure = await push(rig, into, undefined);
      if (failure) throw failure;
    },
  });

  async function whyNotPushed(rig: string, into: string, signal?: AbortSignal): Promise<RigError | undefined> {
    const remote = merges.queueOf(rig)?.push;
    if (!remote) return undefined;
    const git = merges.git(rig).with({ timeoutMs: TIMEOUT_MS, signal });
    const refspec = `refs/heads/${into}:refs/heads/${into}`;
    const why = await git.attempt("push", "--quiet", "--no-follow-tags", "--", remote, refspec).then(
      (finished) => (finished.code === 0 ? undefined : reasonOf(finished)),
      (error) => RigError.from(error).message,
    );
    signal?.throwIfAborted();
    if (why === undefined) return undefined;
    const message = `${into} could not be pushed to ${remote} (${why}).`;
    const hint = `If that has commits which ${into} lacks, pull them in ${git.folder}. Nothing is ever forced.`;
    return new RigError("git_failed", new Masker(urlPasswords(message)).text(message), hint);
  }

  function push(rig: string, into: string, signal: AbortSignal | undefined): Promise<RigError | undefined> {
    const subject = `${rig}:${into}`;
    return pushes.run(subject, async () => {
      const failure = await whyNotPushed(rig, into, signal);
      await parts.store.write((tx) => {
        if (!failure) return unpushed.clear(tx, subject);
        const { message, hint } = failure;
        unpushed.raise(tx, {
          subject,
          summary: preview(message),
          detail: `${message}\n${hint}`,
          choices: [RETRY, DISMISS],
        });
      });
      return failure;
    });
  }

  return async ({ id, rig, entry: { state, into } }, { run, signal }) => {
    const subject = `${rig}:${into}`;
    const isLatest = (latest.get(subject) ?? run.id) === run.id;
    if (state !== "pushing" && !(isLatest && unpushed.occurrence(subject) !== undefined)) return;
    latest.set(subject, run.id);
    const failure = await push(rig, into, signal);
    await parts.store.write((tx) => entries.update(tx, id, { state: "landed", reason: failure?.message }));
    if (failure) throw failure;
  };
}
