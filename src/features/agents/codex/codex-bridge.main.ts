// The program of a Codex seat's pane. It runs Codex's app server, the terminal program, and the relay between them.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { openSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { constants } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocketServer } from "ws";
import { flag } from "../flag.js";
import { openInbox } from "../inbox.js";
import { record } from "../journal.js";
import { Connection, SOCKET_OPTIONS } from "./connection.js";
import { relay } from "./relay.js";
import type { BridgeSetup } from "./setup.js";
import { Threads } from "./threads.js";
import { Turns } from "./turns.js";

const [setupFile = ""] = process.argv.slice(2);
const setup: BridgeSetup = JSON.parse(readFileSync(setupFile, "utf8"));
const { program, flags, sockets } = setup;

/** Resolves once the server takes connections. Neither Codex nor the bridge outlives the other. */
async function startServer(): Promise<void> {
  const logFile = join(dirname(setupFile), "server.log");
  const log = openSync(logFile, "w");
  const args = ["app-server", "--listen", `unix://${sockets.server}`, ...flags, ...setup.permissionFlags];
  const server = spawn(program, args, { stdio: ["ignore", log, log] });
  process.on("exit", () => server.kill());
  server.on("exit", () => {
    console.error(`Codex's app server has ended.\n${readFileSync(logFile, "utf8").slice(-2000)}`);
    process.exit(1);
  });
  for (;;) {
    const probe = await Connection.open(sockets.server).catch(() => sleep(25));
    if (probe) return probe.socket.close();
  }
}

async function startRelay(threads: Threads, turns: Turns): Promise<void> {
  const upgrades = new WebSocketServer({ ...SOCKET_OPTIONS, noServer: true });
  const listener = createServer().on("upgrade", async (request, socket, head) => {
    const server = await Connection.open(sockets.server);
    upgrades.handleUpgrade(request, socket, head, (terminal) => relay(terminal, server, threads, turns, setup));
  });
  await once(listener.listen(sockets.relay), "listening");
}

async function main(): Promise<void> {
  for (const path of [sockets.server, sockets.relay]) rmSync(path, { force: true });
  const threads = new Threads((entry) => record(setup.folder, entry));
  const turns = new Turns(setup.folder, (entry) => record(setup.folder, entry));
  const inbox = openInbox(
    sockets.inbox,
    (text) => threads.take(text),
    (command) => void turns.obey(command),
  );
  await Promise.all([startServer(), startRelay(threads, turns), inbox]);
  record(setup.folder, { inbox: sockets.inbox, takesCommands: true });
  // Without --cd, Codex skips its question about the folder and treats it as untrusted.
  const args = [...flag("resume", setup.resume), "--remote", `unix://${sockets.relay}`, "--cd", setup.cwd, ...flags];
  const terminal = spawn(program, [...args, ...setup.args], { stdio: "inherit" });
  process.on("exit", () => terminal.kill());
  terminal.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
}

void main();
