import { existsSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { packagePath, programPath } from "../../base/programs.js";
import { shellWords } from "../../base/shell.js";

// Homebrew, nvm, asdf and their like keep each Node in a folder named for its version, and an upgrade removes it. So
// `process.execPath` is only the first choice, and nothing that is started later may depend on it.

export type Argv = [string, ...string[]];

/** What `node --version` prints for the releases in package.json's `engines`. */
const SUPPORTED = "v20.19.*|v20.[2-9][0-9].*|v2[1-9].*|v[3-9][0-9].*";

/** A shell pattern for the other versions that the same package manager has installed. */
function otherVersions(): string {
  const [, before, after] = /^(.*\/[^/\d]*)\d+\.\d+\.\d+[^/]*(\/.*)$/s.exec(process.execPath) ?? [];
  return before && after ? `${shellWords([before])}*${shellWords([after])}` : "";
}

/**
 * Shell lines that set `$node` to a Node and `$root` to this package's folder. They start no process while this Node
 * is there. A global package of nvm or asdf lies inside its Node's folder, and so moves with it.
 */
function findNode(): string {
  const folders = new Set(process.env.PATH?.split(delimiter));
  // The `node` in a home's libexec is this very script.
  const onPath = [...folders].filter((folder) => isAbsolute(folder) && !folder.endsWith("/libexec"));
  return `node=${shellWords([process.execPath])} root=${shellWords([packagePath()])}
usable() {
  [ -x "$1" ] || return
  case $("$1" --version 2>/dev/null) in ${SUPPORTED}) ;; *) return 1 ;; esac
  moved=\${1%/bin/node}/lib/node_modules/rigmesh
  [ -d "$root" ] || { [ -d "$moved" ] && root=$moved; }
}
replace() {
  for node in ${otherVersions()}; do [ -O "$node" ] && usable "$node" && return; done
  for node in ${shellWords(onPath.map((folder) => join(folder, "node")))}; do usable "$node" && return; done
  echo 'The Node.js that rigmesh ran on has gone. In a new shell, run "rig daemon stop" and "rig daemon start".' >&2
  exit 127
}
[ -x "$node" ] || replace
`;
}

/** A shell script that acts as Node. */
export function nodeScript(): string {
  return `${findNode()}exec "$node" "$@"\n`;
}

/** A shell script that runs one of our programs: `name`, or else the one that its first argument names. */
export function programScript(name?: string): string {
  const choose = name ? `name=${name}` : "name=$1; shift";
  return `${findNode()}${choose}\nexec "$node" "$root/dist/bin/$name.cjs" "$@"\n`;
}

/** The command that starts Node now. */
export function nodeCommand(): Argv {
  return existsSync(process.execPath) ? [process.execPath] : ["/bin/sh", "-c", nodeScript(), "node"];
}

/** The command that starts one of our programs now. `nodeFlags` only tune it. */
export function programCommand(name: string, ...nodeFlags: string[]): Argv {
  const path = programPath(name);
  return existsSync(path) ? [...nodeCommand(), ...nodeFlags, path] : ["/bin/sh", "-c", programScript(name), name];
}
