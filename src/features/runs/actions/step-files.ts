import { dirname } from "node:path";
import { RigError } from "../../../api/errors.js";
import { triple } from "../../../api/names.js";
import { NotReady } from "../../../base/not-ready.js";
import type { Transaction } from "../../../platform/store/transaction.js";
import { asText } from "../../../platform/templates/pieces.js";
import type { StoredFile } from "../../attachments/files.js";
import { takeFiles } from "../../attachments/take.js";
import type { StoredChange } from "../../commits/change.js";
import type { ItemStore } from "../../queue/item-store.js";
import type { Start } from "../action.js";

/** A step that was canceled meanwhile never comes back for its files. */
const FORGET_MS = 600_000;

interface Taken {
  files: StoredFile[];
  change?: StoredChange | undefined;
}

interface Taking {
  ready: Promise<void>;
  outcome?: Taken | RigError;
}

/** Gives a step's `attach` and `branch`. Taking them must not hold up a commit, so it throws `NotReady` until then. */
export function stepFileTaker({ attachments, commits }: ItemStore): (tx: Transaction, start: Start) => Taken {
  const takings = new Map<string, Taking>();

  async function take(paths: string[], ref: string | undefined, { run }: Start): Promise<Taken> {
    const folder = dirname(run.plan.file);
    const change =
      ref === undefined ? undefined : { ...(await commits.take(folder, { ref })), author: triple(run.startedBy) };
    return { change, files: await takeFiles(attachments.files, paths, folder) };
  }

  function begin(id: string, taken: Promise<Taken>): Taking {
    const taking: Taking = {
      ready: taken.catch(RigError.from).then((outcome) => {
        taking.outcome = outcome;
        setTimeout(() => takings.get(id) === taking && takings.delete(id), FORGET_MS).unref();
      }),
    };
    takings.set(id, taking);
    return taking;
  }

  return (tx, start) => {
    const { config, key } = start;
    const paths = [config.attach ?? []].flat(2).map(asText);
    const ref = config.branch === undefined ? undefined : asText(config.branch);
    if (paths.length === 0 && ref === undefined) return { files: [] };
    const { ready, outcome } = takings.get(key) ?? begin(key, take(paths, ref, start));
    if (!outcome) throw new NotReady(ready);
    tx.afterCommit(() => takings.delete(key));
    if (outcome instanceof RigError) throw outcome;
    return outcome;
  };
}
