import { accessSync, constants, statSync } from "node:fs";
import { systemCode } from "../../../api/errors.js";
import type { DataFile } from "../../../platform/files/data-file.js";
import type { DataPath } from "../../../platform/files/schema.js";

/** Where something is written, so that a problem with it can be shown there. */
export interface Place {
  file: DataFile<unknown>;
  at: DataPath;
}

export function within({ file, at }: Place, ...steps: DataPath): Place {
  return { file, at: [...at, ...steps] };
}

/** Why `path` cannot be read as a file or a folder, as the end of a sentence; nothing if it can. */
export function obstacle(path: string, wanted: "file" | "folder"): string | undefined {
  try {
    const stats = statSync(path);
    if (!(wanted === "file" ? stats.isFile() : stats.isDirectory())) return `is not a ${wanted}`;
    accessSync(path, wanted === "file" ? constants.R_OK : constants.X_OK);
    return undefined;
  } catch (thrown) {
    const code = systemCode(thrown);
    return code === "ENOENT" || code === "ENOTDIR" ? "does not exist" : `cannot be read (${code})`;
  }
}

/** Whether `path` is there to be read. If not, that is an error at `place`. */
export function present({ file, at }: Place, path: string, wanted: "file" | "folder"): boolean {
  const why = obstacle(path, wanted);
  if (why) file.error(at, `${path} ${why}.`, `Create the ${wanted}, or correct the path.`);
  return !why;
}
