import { closeSync } from "node:fs";
import { isatty } from "node:tty";

const STDIO = [0, 1, 2];

/**
 * For a program that handles SIGHUP. Node resets its terminal at exit, and aborts with a core dump if that has hung up.
 * It passes over descriptors that are closed.
 */
export function exitCleanlyAfterHangUp(): void {
  const terminals = STDIO.filter(isatty);
  process.on("exit", () => {
    for (const fd of terminals) if (!isatty(fd)) closeSync(fd);
  });
}
