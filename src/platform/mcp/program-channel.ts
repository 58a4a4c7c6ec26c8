import { isUtf8 } from "node:buffer";
import type { ChildProcess } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { StringDecoder } from "node:string_decoder";
import { setTimeout as sleep } from "node:timers/promises";
import type { Transport } from "@modelcontextprotocol/client";
import { messageOf, RigError } from "../../api/errors.js";
import { LIMITS } from "../../api/limits.js";
import { unquoteLongNumbers } from "../../base/json.js";
import { Lines, MaskablePieces } from "../../base/lines.js";
import { Masker } from "../../base/masker.js";
import { endProcesses, LAUNCH_VARIABLE } from "../process/end-processes.js";
import { startProcess, supervise } from "../process/supervise.js";
import { type Channel, type ChannelEvents, GRACE_MS, incoming, messageTooLarge } from "./channel.js";
import { loadSdk } from "./sdk.js";
import type { ProgramServer } from "./server.js";

/** How long a helper in the background may hold the pipes of a server that has exited. */
const BACKGROUND_MS = 200;
const TERM_MS = 1000;

/** A message is one line. Servers print other lines too, which are noted and passed over. */
function messageReader(current: () => Transport | undefined, { lost }: ChannelEvents): (chunk: Buffer) => void {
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
  return (chunk) => lines.write(chunk.toString("latin1"));
}

/** Reads a server's output until it exits, and resolves to how it did. Stderr is passed on with no secret split. */
async function follow(
  child: ChildProcess,
  secrets: string[],
  stdout: (chunk: Buffer) => void,
  events: ChannelEvents,
): Promise<string> {
  const decoder = new StringDecoder();
  const pieces = new MaskablePieces(new Masker(secrets).forms);
  const pass = (text: string): unknown => text && events.stderr(text);
  const { code, signal } = await supervise(child, {
    streams: [
      [child.stdout, stdout],
      [child.stderr, (chunk) => pass(pieces.add(decoder.write(chunk)))],
    ],
    // Each call has its own deadline, and the channel's `end` stops the server.
    signal: new AbortController().signal,
    backgroundMs: BACKGROUND_MS,
    end: () => {},
  });
  pass(pieces.end());
  return signal ? `was killed by ${signal}` : `exited with code ${code}`;
}

/**
 * Starts a server on stdin and stdout. The SDK's own launcher signals only the first process, which under `npx` is not
 * the server, and does not tell how it ended. A file in `launches` names the launch for as long as any of it runs.
 */
export function programChannel(
  { command, args, cwd, env }: ProgramServer,
  secrets: string[],
  launches: string,
  events: ChannelEvents,
): Channel {
  const launchId = randomUUID();
  mkdirSync(launches, { recursive: true });
  writeFileSync(join(launches, launchId), "");
  let transport: Transport | undefined;
  const started = startProcess([command, ...args], { cwd, env: { ...env, [LAUNCH_VARIABLE]: launchId } }).then(
    (child) => {
      // Its exit says more than a broken pipe.
      child.stdin?.on("error", () => {});
      const exited = follow(
        child,
        secrets,
        messageReader(() => transport, events),
        events,
      );
      return {
        child,
        exited: exited.then(events.lost, (error) => events.lost(`could not be read (${messageOf(error)})`)),
      };
    },
    (error: unknown) => {
      const hint = "Install it, or correct `command` under `mcp_servers`. Its arguments go in `args`.";
      events.lost(new RigError("program_not_found", messageOf(error), hint, { final: true }));
      return undefined;
    },
  );
  return {
    newTransport: () => {
      const made: Transport = {
        start: async () => {},
        send: async (message) => {
          const running = await started;
          if (!running) throw new Error("the server did not start");
          running.child.stdin?.write(`${unquoteLongNumbers(JSON.stringify(message))}\n`);
        },
        close: async () => made.onclose?.(),
      };
      transport = made;
      return made;
    },
    end: async (graceful) => {
      const running = await started;
      if (running) {
        const { child, exited } = running;
        child.stdin?.end();
        if (graceful) await Promise.race([exited, sleep(GRACE_MS)]);
        if (child.kill("SIGTERM")) await Promise.race([exited, sleep(TERM_MS)]);
        child.kill("SIGKILL");
        await endProcesses([{ launchId, pid: child.pid }]);
      }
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
