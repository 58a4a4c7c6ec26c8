import { join, sep } from "node:path";

/** Whether `path` is `folder`, or lies in it. It follows no link. */
export function isWithin(path: string, folder: string): boolean {
  return (path + sep).startsWith(join(folder, sep));
}

/** The same, but for what belongs to rigmesh's home. That may lie in a seat's folder, as a seat's worktree may lie in it. */
export function isSeatsOwn(path: string, folder: string, home: string): boolean {
  return isWithin(path, folder) && (!isWithin(path, home) || (folder !== home && isWithin(folder, home)));
}
