import { execFile, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { packagePath } from "../../src/base/programs.js";

/** The commit of release 0.1.0. */
const COMMIT = "471b643";

export const RELEASE_IS_KNOWN = spawnSync("git", ["-C", packagePath(), "cat-file", "-e", COMMIT]).status === 0;
if (!RELEASE_IS_KNOWN) {
  if (process.env.REQUIRE_RELEASE) throw new Error(`REQUIRE_RELEASE is set, but this clone lacks ${COMMIT}.`);
  console.warn(`This clone lacks the commit ${COMMIT}: the upgrade tests are skipped.`);
}

/** Builds the release from this clone's history, once for each machine, and resolves to its folder. */
export async function buildRelease() {
  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "rigmesh-releases");
  const folder = join(cache, COMMIT);
  if (existsSync(folder)) return folder;
  mkdirSync(cache, { recursive: true });
  // Moved into place only when whole.
  const scratch = mkdtempSync(`${folder}.`);
  const build = 'git -C "$1" archive "$2" | tar -x && npm ci --ignore-scripts --include=dev && node scripts/build.mjs';
  try {
    await promisify(execFile)("sh", ["-ec", build, "sh", packagePath(), COMMIT], { cwd: scratch });
    if (!existsSync(folder)) renameSync(scratch, folder);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
  return folder;
}
