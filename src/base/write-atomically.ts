import { renameSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { syncPath } from "./sync-path.js";

/** Replaces a private file so that a crash leaves the old content or the new, never part of either. */
export function writeAtomically(path: string, content: string, mode = 0o600): void {
  const scratch = `${path}.new`;
  writeFileSync(scratch, content, { mode, flush: true });
  renameSync(scratch, path);
  syncPath(dirname(path));
}
