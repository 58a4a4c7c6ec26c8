import { RigError } from "../../../api/errors.js";
import { DENY, refusal } from "../../seats/runtimes/asking/questions.js";
import { readFrom, sizeOf } from "../journal.js";
import type { AgentObserver } from "../observer.js";

const CONFIRM_MS = 10_000;
/** How every refusal begins, with or without the operator's text. */
const DENIED = refusal({ choice: DENY.id }).replace(/\.$/, "");

/**
 * Sends a denial with `deny`, and waits to see it in the transcript. The hook's word is not enough, since Claude Code
 * ignores it in silence after a Yes in the pane.
 */
export async function denyAndConfirm(
  observer: AgentObserver,
  seat: string,
  deny: () => Promise<boolean>,
): Promise<boolean> {
  const file = observer.report.conversation?.file;
  if (!file) return deny();
  const offset = sizeOf(file);
  if (!(await deny())) return false;
  observer.watchFile(file);
  const logged = async (): Promise<true | undefined> => readFrom(file, offset).includes(DENIED) || undefined;
  if (await observer.until(logged, { timeoutMs: CONFIRM_MS, signal: observer.closing })) return true;
  const message = `${seat} has not confirmed the denial. A Yes in its pane may have come first.`;
  throw new RigError("timeout", message, `See \`rig capture ${seat}\`, and stop it with \`rig interrupt ${seat}\`.`);
}
