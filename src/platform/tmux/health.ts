import { RigError } from "../../api/errors.js";
import { allProcesses, type Process, procFile } from "../process/processes.js";
import { runProcess } from "../process/run.js";

/** tmux gives no answer. A request that it had been sent may still be run when it recovers. */
export class TmuxUnresponsive extends RigError {
  constructor(
    message: string,
    hint: string,
    /** A tmux program that can talk to this server, where the installed one cannot. */
    readonly matchingClient?: string,
  ) {
    super("tmux_unresponsive", message, hint);
  }
}

/** How long tmux may be silent while it is asked something. */
const SILENCE_MS = 10_000;
/** The same, while it works or waits for a core: then the machine is probably only busy. */
const BUSY_SILENCE_MS = 30_000;
const PROBE_TIMEOUT_MS = 5000;
/** Clients and servers on either side of this version cannot pass each other a terminal, and hang or fail. */
const NEW_PROTOCOL = "3.6";

async function findServer(socket: string): Promise<Process | undefined> {
  // A server keeps the command line of the client that started it.
  return (await allProcesses({ environments: false })).find(
    ({ pid, parent, argv }) =>
      (process.platform === "linux" ? procFile(pid, "comm") === "tmux: server\n" : parent === 1) &&
      `${argv().join(" ")} `.includes(` -S ${socket} `),
  );
}

function restartHint(server: Process | undefined): string {
  const end = server ? `run \`kill -9 ${server.pid}\`` : "end that server";
  return `${end}, which ends the seats' programs, and then \`rig up --all\`; messages and items wait.`;
}

function stopped(server: Process | undefined): TmuxUnresponsive | undefined {
  if (server?.state.toUpperCase() !== "T") return undefined;
  const message = `The seats' tmux server (pid ${server.pid}) is frozen: a signal or a debugger has stopped it.`;
  return new TmuxUnresponsive(message, `Run \`kill -CONT ${server.pid}\`; messages and items wait until then.`);
}

function silent(server: Process | undefined): TmuxUnresponsive {
  const message = `The seats' tmux server${server ? ` (pid ${server.pid})` : ""} does not answer.`;
  return new TmuxUnresponsive(message, `If it does not recover by itself, ${restartHint(server)}`);
}

/** The version that a command prints, or "" if it prints none. */
async function versionFrom(...argv: [string, ...string[]]): Promise<string> {
  const { stdout } = await runProcess(argv, { timeoutMs: PROBE_TIMEOUT_MS }).catch(() => ({ stdout: "" }));
  return /\d+\.\d+\w*/.exec(stdout)?.[0] ?? "";
}

function versionQuery(socket: string): [string, ...string[]] {
  return ["tmux", "-S", socket, "display-message", "-p", "#{version}"];
}

/** "No server is running" is an answer too. */
function answers(socket: string): Promise<boolean> {
  return runProcess(versionQuery(socket), { timeoutMs: PROBE_TIMEOUT_MS }).then(
    () => true,
    (error) => RigError.from(error).code !== "timeout",
  );
}

function isNewProtocol(version: string): boolean {
  return version.localeCompare(NEW_PROTOCOL, "en", { numeric: true }) >= 0;
}

async function replaced(socket: string, server: Process): Promise<TmuxUnresponsive | undefined> {
  // Linux keeps the file of a running program at hand, also after it was deleted.
  const program = process.platform === "linux" ? `/proc/${server.pid}/exe` : undefined;
  const [installed, own] = await Promise.all([versionFrom("tmux", "-V"), program && versionFrom(program, "-V")]);
  const running = own || (await versionFrom(...versionQuery(socket)));
  if (!installed || !running || isNewProtocol(installed) === isNewProtocol(running)) return undefined;
  const message = `tmux ${installed} is installed, and cannot talk to the seats' server, which still runs version ${running}.`;
  const hint = `To restart the server on the installed version, ${restartHint(server)}`;
  return new TmuxUnresponsive(message, hint, own ? program : undefined);
}

/** Why a new client could not use the server at `socket`, as far as that shows without waiting for it. */
export async function connectionProblem(socket: string): Promise<TmuxUnresponsive | undefined> {
  const server = await findServer(socket);
  return stopped(server) ?? (server && (await replaced(socket, server)));
}

/** What to make of a server that has been asked something and said nothing for `silentMs`. Nothing means: wait on. */
export async function silenceProblem(socket: string, silentMs: number): Promise<TmuxUnresponsive | undefined> {
  const server = await findServer(socket).catch(() => undefined);
  const limitMs = server?.state === "R" ? BUSY_SILENCE_MS : SILENCE_MS;
  return stopped(server) ?? (silentMs >= limitMs ? silent(server) : undefined);
}

/** For `rig doctor`, which needs no node for it. It is no problem if no server runs. */
export async function serverProblem(socket: string): Promise<TmuxUnresponsive | undefined> {
  const startedAt = performance.now();
  let problem = await connectionProblem(socket);
  while (!problem) {
    if (await answers(socket)) return undefined;
    problem = await silenceProblem(socket, performance.now() - startedAt);
  }
  return problem;
}

/** The tmux program with which to reach the server at `socket`. Throws if there is none. */
export async function clientFor(socket: string): Promise<string> {
  const problem = await connectionProblem(socket);
  if (problem && !problem.matchingClient) throw problem;
  return problem?.matchingClient ?? "tmux";
}
