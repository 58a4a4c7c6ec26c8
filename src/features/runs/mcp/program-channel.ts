import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PassThrough, type Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { RigError, systemCode } from "../../../api/errors.js";
import { LIMITS } from "../../../api/limits.js";
import { Lines } from "../../../base/lines.js";
import { endProcesses, LAUNCH_VARIABLE } from "../../../platform/process/end-processes.js";
import { endTree, readLines } from "../actions/process.js";
import { outputTooLarge } from "../output.js";
import { type Channel, type ChannelEvents, POLITE_MS } from "./channel.js";
import { loadSdk } from "./sdk.js";
import type { ProgramServer } from "./server.js";

/** How long a helper in the background may hold the pipes of a server that has exited. */
const LINGER_MS = 200;
const TERM_MS = 1000;

function notStarted({ command }: ProgramServer, error: unknown): RigError {
  const hint = "Install it, or correct `command` under `mcp_servers`. Its arguments go in `args`.";
  return new RigError("program_not_found", `${command} could not be started (${systemCode(error)}).`, hint, {
    final: true,
  });
}

function launch(server: ProgramServer, launchId: string): ChildProcessWithoutNullStreams {
  const { command, args, cwd, env } = server;
  try {
    return spawn(command, args, { cwd, env: { ...env, [LAUNCH_VARIABLE]: launchId }, detached: true });
  } catch (error) {
    throw notStarted(server, error);
  }
}

/** The SDK copies all that it holds for each chunk, so a long message in many chunks would stall the node for seconds. */
function wholeLines(stream: Readable, events: ChannelEvents): Readable {
  const whole = new PassThrough();
  const lines = new Lines(LIMITS.outputJsonBytes, (line, cut) =>
    cut ? events.lost(outputTooLarge()) : whole.write(`${line}\n`, "latin1"),
  );
  // One character a byte, as the limit is on bytes.
  stream.setEncoding("latin1").on("data", (chunk: string) => lines.write(chunk));
  return whole;
}

/**
 * Starts a server on stdin and stdout. The SDK's own launcher signals only the first process, which under `npx` is not
 * the server, and does not tell how it ended. A file in `launches` names the launch for as long as any of it runs.
 */
export function programChannel(
  server: ProgramServer,
  secrets: string[],
  launches: string,
  events: ChannelEvents,
): Channel {
  const launchId = randomUUID();
  const child = launch(server, launchId);
  const flush = readLines(child.stderr, secrets, events.said);
  const gone = new Promise<void>((resolve) => {
    child.on("close", resolve).on("exit", () => setTimeout(() => setImmediate(resolve), LINGER_MS).unref());
  }).then(() => {
    flush();
    events.lost(child.signalCode ? `was killed by ${child.signalCode}` : `exited with code ${child.exitCode}`);
  });
  child.on("error", (error) => events.lost(notStarted(server, error)));
  // Its exit says more than a broken pipe.
  child.stdin.on("error", () => {});
  mkdirSync(launches, { recursive: true });
  writeFileSync(join(launches, launchId), "");
  return {
    transport: new (loadSdk().StreamTransport)(wholeLines(child.stdout, events), child.stdin, {
      maxBufferSize: Number.POSITIVE_INFINITY,
    }),
    end: async (politely) => {
      child.stdin.end();
      if (politely) await Promise.race([gone, sleep(POLITE_MS)]);
      if (child.pid !== undefined) {
        if (child.kill("SIGTERM")) await Promise.race([gone, sleep(TERM_MS)]);
        await endTree(child, launchId);
      }
      for (const stream of child.stdio) stream?.destroy();
      rmSync(join(launches, launchId), { force: true });
    },
  };
}

/** Ends the servers of a node that was killed, where the end of their input did not. Call it before any is started. */
export async function endLeftovers(launches: string): Promise<void> {
  const ids = statSync(launches, { throwIfNoEntry: false }) ? readdirSync(launches) : [];
  if (ids.length > 0) await endProcesses(ids.map((launchId) => ({ launchId })));
  for (const id of ids) rmSync(join(launches, id), { force: true });
}
