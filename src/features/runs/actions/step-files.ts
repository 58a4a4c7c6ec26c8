import { dirname } from "node:path";
import { RigError } from "../../../api/errors.js";
import { NotReady } from "../../../base/not-ready.js";
import type { Transaction } from "../../../platform/store/transaction.js";
import { asText } from "../../../platform/templates/pieces.js";
import type { FileStore } from "../../attachments/file-store.js";
import type { StoredFile } from "../../attachments/files.js";
import { takeFiles } from "../../attachments/take.js";
import type { Start } from "../action.js";

/** A step that was canceled meanwhile never comes back for its files. */
const FORGET_MS = 600_000;

interface Taking {
  ready: Promise<void>;
  outcome?: StoredFile[] | RigError;
}

/** Gives the files under a step's `attach`. Copying them must not hold up a commit, so it throws `NotReady` until then. */
export function stepFileTaker(store: FileStore): (tx: Transaction, start: Start) => StoredFile[] {
  const takings = new Map<string, Taking>();

  function begin(id: string, paths: string[], folder: string): Taking {
    const taking: Taking = {
      ready: takeFiles(store, paths, folder)
        .catch(RigError.from)
        .then((outcome) => {
          taking.outcome = outcome;
          setTimeout(() => takings.get(id) === taking && takings.delete(id), FORGET_MS).unref();
        }),
    };
    takings.set(id, taking);
    return taking;
  }

  return (tx, { config, key, run }) => {
    const paths = [config.attach ?? []].flat(2).map(asText);
    if (paths.length === 0) return [];
    const { ready, outcome } = takings.get(key) ?? begin(key, paths, dirname(run.plan.file));
    if (!outcome) throw new NotReady(ready);
    tx.afterCommit(() => takings.delete(key));
    if (outcome instanceof RigError) throw outcome;
    return outcome;
  };
}
