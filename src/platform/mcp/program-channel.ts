import { isUtf8 } from "node:buffer";
import { type ChildProcess, type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { Transport } from "@modelcontextprotocol/client";
import { RigError, systemCode } from "../../api/errors.js";
import { LIMITS } from "../../api/limits.js";
import { unquoteLongNumbers } from "../../base/json.js";
import { Lines, MaskablePieces } from "../../base/lines.js";
import { Masker } from "../../base/masker.js";
import { endProcesses, LAUNCH_VARIABLE } from "../process/end-processes.js";
import { withUmask } from "../process/umask.js";
import { type Channel, type ChannelEvents, GRACE_MS, incoming, messageTooLarge } from "./channel.js";
import { loadSdk } from "./sdk.js";
import type { ProgramServer } from "./server.js";

/** How long a helper in the background may hold the pipes of a server that has exited. */
const LINGER_MS = 200;
const TERM_MS = 1000;

async function endTree(child: ChildProcess, launchId: string): Promise<void> {
  // `endProcesses` spares what descends from the node, so the shell at the top has to go first.
  if (child.kill("SIGKILL")) await once(child, "exit");
  await endProcesses([{ launchId, pid: child.pid }]);
}

/** Hands on what a stream says without splitting any of `secrets`. The function that it returns hands on the rest. */
function readLines(stream: Readable, secrets: string[], take: (text: string) => void): () => void {
  let pieces: MaskablePieces | undefined;
  const pass = (text = ""): void => {
    if (text) take(text);
  };
  stream.setEncoding("utf8").on("data", (chunk: string) => {
    pieces ??= new MaskablePieces(new Masker(secrets).forms);
    pass(pieces.add(chunk));
  });
  return () => pass(pieces?.end());
}

function notStarted({ command }: ProgramServer, error: unknown): RigError {
  const hint = "Install it, or correct `command` under `mcp_servers`. Its arguments go in `args`.";
  return new RigError("program_not_found", `${command} could not be started (${systemCode(error)}).`, hint, {
    final: true,
  });
}

function launch(server: ProgramServer, launchId: string): ChildProcessWithoutNullStreams {
  const { command, args, cwd, env } = server;
  try {
    return withUmask(env, () =>
      spawn(command, args, { cwd, env: { ...env, [LAUNCH_VARIABLE]: launchId }, detached: true }),
    );
  } catch (error) {
    throw notStarted(server, error);
  }
}

/** A message is one line. Servers print other lines too, which are noted and passed over. */
function readMessages(stdout: Readable, current: () => Transport | undefined, { lost }: ChannelEvents): void {
  const lines = new Lines(LIMITS.outputJsonBytes, (line, cut) => {
    if (cut) return lost(messageTooLarge());
    const bytes = Buffer.from(line, "latin1");
    const text = bytes.toString().trim();
    try {
      const message = loadSdk().deserializeMessage(text.startsWith("{") ? incoming(text) : text);
      if (isUtf8(bytes)) current()?.onmessage?.(message);
      else lost("sent a message that is not UTF-8");
    } catch (error) {
      if (error instanceof RigError) lost(error);
      else if (error instanceof Error && text) current()?.onerror?.(error);
    }
  });
  // One character a byte, as the limit is on bytes.
  stdout.setEncoding("latin1").on("data", (chunk: string) => lines.write(chunk));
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
  const flush = readLines(child.stderr, secrets, events.stderr);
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
  let transport: Transport | undefined;
  readMessages(child.stdout, () => transport, events);
  return {
    newTransport: () => {
      const made: Transport = {
        start: async () => {},
        send: async (message) => void child.stdin.write(`${unquoteLongNumbers(JSON.stringify(message))}\n`),
        close: async () => made.onclose?.(),
      };
      transport = made;
      return made;
    },
    end: async (graceful) => {
      child.stdin.end();
      if (graceful) await Promise.race([gone, sleep(GRACE_MS)]);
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
