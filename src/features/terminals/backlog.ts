import { RigError } from "../../api/errors.js";
import { MIB } from "../../api/limits.js";
import type { PseudoTerminal } from "../../platform/process/pseudo-terminal.js";
import type { Screen } from "./terminal.js";

const CHECK_MS = 200;
/** How much tmux may pile up for a viewer that is not reading, before it is prompted to skip. */
const TMUX_BYTES = MIB;
const READ_AHEAD_BYTES = 8 * MIB;

/**
 * A tmux client's output, at the pace of its viewer. tmux skips what a client is too slow for and draws the screen
 * anew, but it notices only as a write succeeds: for a client that takes nothing it keeps everything. So while the
 * viewer stalls and `written`, tmux's count of bytes for this client, keeps growing, a little is read ahead.
 */
export async function* withBoundedBacklog(terminal: PseudoTerminal, written: () => Promise<number>): Screen {
  const { output } = terminal;
  const ahead: Buffer[] = [];
  let counts: { first: number; last: number } | undefined;
  async function check(): Promise<void> {
    const now = await written();
    counts ??= { first: now, last: now };
    const piling = now > counts.last && now - counts.first > TMUX_BYTES;
    counts.last = now;
    const chunk: Buffer | null = piling && ahead.length > 0 ? output.read() : null;
    if (chunk) ahead.push(chunk);
    if (ahead.reduce((sum, { length }) => sum + length, 0) <= READ_AHEAD_BYTES) return;
    terminal.close(new RigError("limit_exceeded", "Your terminal fell too far behind the seat.", "Attach again."));
  }
  for await (const chunk of output) {
    const timer = setInterval(() => check().catch(() => {}), CHECK_MS);
    try {
      for (ahead.push(chunk); ahead[0]; ahead.shift()) yield ahead[0];
    } finally {
      clearInterval(timer);
      counts = undefined;
    }
  }
}
