import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { RigError } from "../../api/errors.js";
import type { TerminalSize } from "../../api/gen/rigmesh/v1/terminals.js";
import { SeatTerminal } from "../core/terminal.js";
import { note } from "./output.js";

const STTY_TIMEOUT_MS = 5000;
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;

/** Undoes whatever tmux may have set, for when it cannot do so itself. */
const RESTORE = [
  // Cancels a sequence that was cut short.
  "\x18\x1b\\",
  // Margins, which move the cursor; then the alternate screen.
  "\x1b7\x1b[?69l\x1b[r\x1b8\x1b[?1049l",
  // Colours, character set and link; the cursor's visibility, shape and colour; wrapping.
  "\x1b[m\x1b(B\x1b]8;;\x1b\\\x1b[?25h\x1b[0 q\x1b]112\x07\x1b[?7h",
  // Cursor keys, keypad and modified keys.
  "\x1b[?1l\x1b>\x1b[>4m",
  // Mouse, focus, bracketed paste, synchronised output, theme reports and the Escape key's own code.
  ...[1000, 1002, 1003, 1005, 1006, 1004, 2004, 2026, 2031, 7727].map((mode) => `\x1b[?${mode}l`),
].join("");

function size(): TerminalSize {
  return { columns: process.stdout.columns ?? 0, rows: process.stdout.rows ?? 0 };
}

/** Shows a seat of another host on this terminal, until the person leaves. Resolves to the exit status. */
export async function joinRemote(home: string, target: string, host: string): Promise<number> {
  const { stdin, stdout, env } = process;
  if (!stdout.isTTY)
    throw new RigError("invalid_argument", "Attaching needs a terminal.", "Do not redirect its output.");
  const trueColor = env.COLORTERM === "truecolor" || env.COLORTERM === "24bit";
  const terminal = new SeatTerminal(home, { target, host, type: env.TERM ?? "", trueColor, size: size() });
  let signal: NodeJS.Signals | undefined;
  const stop = (received: NodeJS.Signals): void => {
    signal ??= received;
    terminal.close();
  };
  const hangUp = (): void => stop("SIGHUP");
  for (const name of SIGNALS) process.on(name, stop);
  stdout.on("error", hangUp).on("resize", () => terminal.resize(size()));
  let shown = false;
  let detached = false;
  try {
    for await (const data of terminal.screen()) {
      // Until then Ctrl-C still ends the wait for the other host.
      if (!shown) forwardKeys(terminal).then(hangUp, hangUp);
      shown = true;
      if (!stdout.write(data)) await once(stdout, "drain");
    }
    detached = signal === undefined;
  } finally {
    if (shown && !detached) stdout.write(RESTORE);
    if (shown) stdin.setRawMode(false).destroy();
  }
  if (!signal) return 0;
  note(`Left ${target} on ${host} because of ${signal}. It keeps running.`);
  return 128 + constants.signals[signal];
}

async function forwardKeys(terminal: SeatTerminal): Promise<void> {
  process.stdin.setRawMode(true);
  // Node's raw mode still turns each line feed into a new line, where tmux means only one row down.
  spawnSync("stty", ["-opost"], { stdio: ["inherit", "ignore", "ignore"], timeout: STTY_TIMEOUT_MS });
  for await (const keys of process.stdin) await terminal.type(keys);
}
