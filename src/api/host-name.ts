// A host's id is minted once. If the command that was to name it fails first, the next command must not generate one.
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { writeAtomically } from "../base/write-atomically.js";
import { ensureHome, settingsFile } from "./home.js";
import { checkHostId } from "./names.js";

function nameFile(home: string): string {
  return join(home, "host-name");
}

/** Keeps OPENRIG_HOST_NAME for a home that has not run yet. Call it before anything that can fail. */
export function keepHostName(home: string, env: NodeJS.ProcessEnv): void {
  const name = env.OPENRIG_HOST_NAME?.trim();
  if (!name || existsSync(settingsFile(home))) return;
  ensureHome(home);
  writeAtomically(nameFile(home), `${checkHostId(name)}\n`);
}

export function keptHostName(home: string): string | undefined {
  return existsSync(nameFile(home)) ? readFileSync(nameFile(home), "utf8").trim() : undefined;
}

/** Call it once the host has an id. */
export function forgetHostName(home: string): void {
  rmSync(nameFile(home), { force: true });
}
