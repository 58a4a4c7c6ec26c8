import { destination, multistream, pino, stdTimeFunctions } from "pino";
import { nodeLog } from "../api/home.js";
import { MIB } from "../api/limits.js";
import type { Log } from "../base/log.js";
import { Loop } from "../base/loop.js";
import { rotateLog } from "../base/rotate-log.js";

const LARGEST_LOG_BYTES = 16 * MIB;
const CHECK_EVERY_MS = 600_000;

/** Writes JSON lines to the home's log and, for a node in the foreground, to stdout too. */
export function openLog(home: string, level: string, foreground: boolean): Log {
  const targets = foreground ? [nodeLog(home), 1] : [nodeLog(home)];
  const streams = targets.map((dest) => ({
    level: "debug",
    // A full disk costs log lines, not the node.
    stream: destination({ dest, sync: true, mode: 0o600, maxLength: MIB }).on("error", () => {}),
  }));
  const formatters = { level: (label: string): object => ({ level: label }) };
  return pino({ level, base: null, timestamp: stdTimeFunctions.isoTime, formatters }, multistream(streams));
}

/** Keeps one older log. The node's stderr is open on the same file. */
export function keepLogSmall(home: string, log: Log): () => Promise<void> {
  const loop = new Loop("log rotation", log, async () => {
    rotateLog(nodeLog(home), LARGEST_LOG_BYTES, { keepsOpen: true });
    loop.wakeIn(CHECK_EVERY_MS);
  });
  loop.wake();
  return () => loop.stop();
}
