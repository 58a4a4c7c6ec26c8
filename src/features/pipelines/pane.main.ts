// Runs one agent in its pane, and needs no node to do so. The agent has the pane's own terminal; tmux pipes a copy of
// what is printed back here, where it is masked and logged. This program ends with the agent's exit status, and only
// once the log is complete.
import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { appendFileSync, constants, openSync, rmSync, writeSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { Socket } from "node:net";
import { constants as system } from "node:os";
import { dirname, join } from "node:path";
import { messageOf } from "../../api/errors.js";
import { exitCleanlyAfterHangUp } from "../../base/closed-terminal.js";
import { shellWords } from "../../base/shell.js";
import { runProcess } from "../../platform/process/run.js";
import { withUmask } from "../../platform/process/umask.js";
import { clientFor } from "../../platform/tmux/health.js";
import { exitFile, LogText, type PaneOrder } from "./pane-order.js";

/** How long to wait for a copy that does not come, as when a person has taken over the pane's pipe. */
const COPY_TIMEOUT_MS = 5000;
/** A frozen tmux may thaw, and the step has a timeout of its own. */
const START_TIMEOUT_MS = 3_600_000;
const NOT_STARTED = 127;

const [socket = "", launchId = ""] = process.argv.slice(2);
const pipePane = ["pipe-pane", "-t", process.env.TMUX_PANE ?? ""];
/** A terminal shows nothing for this. Its return through the pipe says that all before it has come. */
const MARK = `\x1b]7777;${launchId}\x07`;

async function output(argv: [string, ...string[]], timeoutMs: number): Promise<string> {
  const { code, stdout, stderr } = await runProcess(argv, { timeoutMs });
  if (code !== 0) throw new Error(`${argv[0]} failed: ${stderr.trim()}`);
  return stdout;
}

/** The installed tmux is tried first, as finding out whether it has been replaced takes longer. */
function tmux(commands: string[], timeoutMs: number): Promise<string> {
  const run = (program: string): Promise<string> => output([program, "-S", socket, ...commands], timeoutMs);
  return run("tmux").catch(async () => run(await clientFor(socket)));
}

async function fetchOrder(fifo: string): Promise<PaneOrder> {
  const copy = `exec cat > ${shellWords([fifo]).replace(/[#%]/g, "$&$&")}`;
  const commands = ["save-buffer", "-b", launchId, "-", ";", "delete-buffer", "-b", launchId, ";", ...pipePane, copy];
  return JSON.parse(await tmux(commands, START_TIMEOUT_MS));
}

/** The function that it returns resolves once all printed so far has come through. The log starts at its first call. */
function keepLog(copy: Socket, { env, log, secrets }: PaneOrder): () => Promise<void> {
  const text = new LogText(secrets);
  const marks = new EventEmitter();
  let tail = "";
  let started = false;
  let copyTimeout: NodeJS.Timeout | undefined;
  const write = (lines: string): void => {
    try {
      if (lines) withUmask(env, () => appendFileSync(log, lines));
    } catch {
      // A full disk or a deleted folder is no reason to hang up on the agent.
    }
  };
  copy.setEncoding("utf8").on("data", (piece: string) => {
    copyTimeout?.refresh();
    if (started) write(text.add(piece));
    const seen = tail + piece;
    tail = seen.slice(1 - MARK.length);
    if (seen.includes(MARK)) marks.emit("mark");
  });
  return async () => {
    copyTimeout = setTimeout(() => marks.emit("mark"), COPY_TIMEOUT_MS);
    writeSync(1, MARK);
    await once(marks, "mark");
    clearTimeout(copyTimeout);
    copyTimeout = undefined;
    write(text.end());
    started = true;
  };
}

async function runAgent({ argv: [program, ...args], cwd, env }: PaneOrder): Promise<number> {
  try {
    const agent = withUmask(env, () =>
      spawn(program, args, { cwd, env: { TERM: process.env.TERM, ...env }, stdio: "inherit" }),
    );
    // The terminal sends its keys' signals to the agent itself, and a hang-up only here.
    for (const signal of ["SIGINT", "SIGQUIT"]) process.on(signal, () => {});
    for (const signal of ["SIGHUP", "SIGTERM"] as const) process.on(signal, () => agent.kill(signal));
    await once(agent, "exit");
    if (agent.signalCode === null) return agent.exitCode ?? 1;
    writeSync(1, `\nKilled by ${agent.signalCode}.\n`);
    return 128 + system.signals[agent.signalCode];
  } catch (error) {
    writeSync(1, `${program} could not be started (${messageOf(error)}).\n`);
    return NOT_STARTED;
  }
}

async function main(): Promise<void> {
  const fifo = join(dirname(socket), `${launchId}.pipe`);
  await output(["mkfifo", "-m", "600", fifo], START_TIMEOUT_MS);
  const copy = new Socket({ fd: openSync(fifo, constants.O_RDWR | constants.O_NONBLOCK), writable: false });
  const order = await fetchOrder(fifo);
  const caughtUp = keepLog(copy, order);
  // When the pane dies, tmux scrolls its first line out of sight.
  writeSync(1, `Started at ${new Date().toLocaleTimeString()}.\n`);
  await caughtUp();
  rmSync(fifo);
  const status = await runAgent(order);
  await caughtUp();
  // Neither a frozen tmux nor a full disk may change the status.
  await Promise.allSettled([tmux(pipePane, COPY_TIMEOUT_MS), writeFile(exitFile(socket, launchId), String(status))]);
  process.exit(status);
}

exitCleanlyAfterHangUp();
void main();
