import { existsSync, lstatSync, mkdirSync, readdirSync, renameSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { syncPath } from "../../../base/sync-path.js";

/** The embedded database's folders in the home. */
export const FOLDERS = {
  live: "database",
  /** The start of the name of one that is being unpacked. */
  unfinished: "database.new-",
  /** What a backup reads. */
  copy: "database.copy",
  /** One that is being filled from a backup. */
  loading: "database.load",
  /** One that is filled, and about to replace the live one. */
  next: "database.next",
};

export function isVacant(folder: string): boolean {
  const stats = statSync(folder, { throwIfNoEntry: false });
  return !stats || (stats.isDirectory() && readdirSync(folder).length === 0);
}

/** A new path in the folder for what a restore or a conversion replaces. */
export function keepingPath(home: string, prefix: string): string {
  mkdirSync(join(home, "backups"), { recursive: true });
  return join(home, "backups", `${prefix}-${new Date().toISOString().replace(/\D/g, "")}`);
}

/** Puts the next database in the live one's place, and returns where that went. Safe to repeat after a kill. */
export function switchToNext(home: string): string | undefined {
  const [live, next] = [join(home, FOLDERS.live), join(home, FOLDERS.next)];
  if (!existsSync(next)) return undefined;
  const aside = lstatSync(live, { throwIfNoEntry: false }) && keepingPath(home, "database");
  if (aside) renameSync(live, aside);
  renameSync(next, live);
  syncPath(home);
  return aside;
}

/** Finishes or removes what a killed node left. "twin" is the first release's name for the copy. */
export function tidyFolders(home: string): void {
  switchToNext(home);
  for (const entry of readdirSync(home)) {
    if ([FOLDERS.unfinished, FOLDERS.copy, FOLDERS.loading].some((name) => entry.startsWith(name)) || entry === "twin")
      rmSync(join(home, entry), { recursive: true, force: true });
  }
}
