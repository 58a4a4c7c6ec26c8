import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { messageOf, RigError } from "../../../api/errors.js";
import { packagePath } from "../../../base/programs.js";
import { damagedDatabase } from "../failures.js";

/**
 * The major version of PostgreSQL in our PGlite. No major reads the files of another, so a build that raises this
 * keeps the PGlite of each earlier one as the dependency `@electric-sql/pglite-MAJOR`, to convert its folders with.
 */
export const MAJOR = 19;
export const ENGINE = "@electric-sql/pglite";

/** PGlite would take a folder without this file for a new one, and write over it. */
export function majorOf(folder: string): number {
  const file = join(folder, "PG_VERSION");
  let text: string;
  try {
    text = readFileSync(file, "utf8");
  } catch (error) {
    throw damagedDatabase(messageOf(error));
  }
  if (!/^\d{2,3}\s*$/.test(text)) throw damagedDatabase(`${file} holds no version`);
  return Number(text);
}

/** The package that can open `folder`. */
export function engineFor(folder: string): string {
  const major = majorOf(folder);
  if (major === MAJOR) return ENGINE;
  try {
    return createRequire(packagePath("package.json")).resolve(`@electric-sql/pglite-${major}`);
  } catch {
    throw new RigError(
      major > MAJOR ? "schema_too_new" : "database_unavailable",
      `The embedded database was written by PostgreSQL ${major}, which this rigmesh cannot read: it has ${MAJOR}.`,
      "Use the rigmesh that wrote it, or a newer one. To stay on this one, run `rig backup restore FILE`, which sets that database aside.",
    );
  }
}
