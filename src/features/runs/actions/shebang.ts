import { basename } from "node:path";

/** As GitHub Actions does it: every shell stops at a failing line, and one that has `pipefail` also in a pipe. */
const SHELLS = new Map([
  ...["sh", "dash", "ash"].map((name): [string, string[]] => [name, ["-e"]]),
  ...["bash", "zsh", "ksh", "mksh"].map((name): [string, string[]] => [name, ["-e", "-o", "pipefail"]]),
]);

/** What runs a script that starts with this text. A shell takes the script after `-c`, and any other a file. */
export function interpreterOf(script: string): { argv: [string, ...string[]]; isShell: boolean } {
  const line = /^#!(.*)/.exec(script)?.[1]?.trim() || "/bin/sh";
  const [program = "", ...args] = line.split(/\s+/).filter((word) => word !== "-" && word !== "--");
  // The shell may come after `env` and its options.
  const options = [program, ...args].map((word) => SHELLS.get(basename(word))).find(Boolean);
  return { argv: [program, ...args, ...(options ?? [])], isShell: options !== undefined };
}
