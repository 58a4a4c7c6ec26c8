import { copyFileSync, renameSync, statSync, truncateSync } from "node:fs";

export function olderLog(file: string): string {
  return `${file}.1`;
}

/**
 * Sets a log aside once it has reached `maxBytes`, in place of the one before it. One that a process `keepsOpen` is
 * copied and emptied, as its writes would follow a rename.
 */
export function rotateLog(file: string, maxBytes: number, { keepsOpen = false } = {}): void {
  if ((statSync(file, { throwIfNoEntry: false })?.size ?? 0) < maxBytes) return;
  if (keepsOpen) {
    copyFileSync(file, olderLog(file));
    truncateSync(file);
  } else renameSync(file, olderLog(file));
}
