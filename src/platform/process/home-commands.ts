import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { writeAtomically } from "../../base/write-atomically.js";
import { type Argv, nodeScript, programScript } from "./node-command.js";

/** First on a seat's PATH. */
export function binFolder(home: string): string {
  return join(home, "bin");
}

/** Last on a seat's PATH, so its `node` is used only once the seat's own has gone. */
export function libexecFolder(home: string): string {
  return join(home, "libexec");
}

/** The command for one of our programs, to be written where it must outlast this Node and this build. */
export function stableCommand(home: string, name: string): Argv {
  return [join(libexecFolder(home), "rigmesh-run"), name];
}

/** Points the home's commands at this build and this Node, however the package was installed. */
export function installHomeCommands(home: string): void {
  const scripts = new Map([
    ...["rig", "openrig", "openmontage"].map((name) => [join(binFolder(home), name), programScript("rig")] as const),
    [stableCommand(home, "")[0], programScript()],
    [join(libexecFolder(home), "node"), nodeScript()],
  ]);
  for (const [path, script] of scripts) {
    const text = `#!/bin/sh\n${script}`;
    if (existsSync(path) && readFileSync(path, "utf8") === text) continue;
    mkdirSync(dirname(path), { recursive: true });
    writeAtomically(path, text, 0o700);
  }
}
