import { randomUUID } from "node:crypto";
import { mkdirSync } from "node:fs";
import type { Environment } from "../../api/environment.js";
import { RigError } from "../../api/errors.js";
import { socketPath } from "../../api/home.js";
import { endProcesses, LAUNCH_VARIABLE } from "../process/end-processes.js";
import { Connection, NODE_SESSION, TmuxRefusal } from "./connection.js";
import { PANE_FORMAT, Pane, type PaneHost, type PaneRow, parsePaneRow } from "./pane.js";
import type { Command } from "./quote.js";
import { OPTION, serverSettings } from "./settings.js";

export interface PaneSpec {
  /** Made of letters, digits and `._@-`. It replaces any pane of the same name. */
  name: string;
  argv: string[];
  cwd: string;
  /** The program's whole environment. It travels over the control connection only. */
  env: Environment;
  /** A word that is given back with the pane when it is found again. */
  label?: string;
  /** Report the program's output from its first byte, to a `watch` that begins as soon as the pane is returned. */
  watched?: boolean;
}

const PANES_CHANGED = /^%(sessions-changed|(unlinked-)?window-(close|renamed)|pane-mode-changed|subscription-changed)/;
const CONNECT_ATTEMPTS = 3;

/** tmux would turn `a.b` into `a_b`, which is another valid name. A comma is in none. */
export function sessionName(name: string): string {
  return name.replaceAll(".", ",");
}

/** The private tmux server of one home, and the panes we started in it. It connects on first use. */
export class TmuxServer implements PaneHost {
  readonly socket: string;
  /** Runs once the programs have ended, while their last words can still be read. */
  beforeRemove?: (panes: Pane[]) => Promise<unknown>;
  private connection?: Promise<Connection>;
  private session = "";
  private readonly byId = new Map<string, Pane>();
  private readonly streaming = new Set<Pane>();
  private scan: "idle" | "running" | "stale" = "idle";
  private closed = false;

  constructor(
    private readonly home: string,
    private readonly onError: (error: unknown) => void,
  ) {
    this.socket = socketPath(home, "tmux.sock");
  }

  async run(...commands: Command[]): Promise<string[]> {
    this.connection ??= this.connect();
    return (await this.connection).run(commands);
  }

  /** Asks tmux for the state of every pane of ours, those that an earlier node started included. */
  async refresh(): Promise<Pane[]> {
    const rows = (await this.run(["list-panes", "-a", "-F", PANE_FORMAT])).map(parsePaneRow);
    // A watched pane is listed a second time, under the node's session.
    const own = (row: PaneRow): boolean => !NODE_SESSION.test(row.session);
    const found = new Map(rows.filter((row) => row.launchId && own(row)).map((row) => [row.id, row]));
    for (const [id, pane] of this.byId) {
      const row = found.get(id);
      if (row?.launchId === pane.row.launchId) pane.update(row);
      else this.forget(pane);
    }
    for (const [id, row] of found) if (!this.byId.has(id)) this.byId.set(id, new Pane(this, row, true));
    // Any child's exit makes tmux collect the statuses that it missed.
    if (rows.some((row) => row.dead && row.exitCode === undefined && !row.signal)) this.tell(["run-shell", "-b", ":"]);
    return [...this.byId.values()];
  }

  /** Starts `argv` as the pane's own command, so that no shell is left when it ends. */
  async open({ name, argv, cwd, env, label = "", watched }: PaneSpec): Promise<Pane> {
    const launchId = randomUUID();
    const session = sessionName(name);
    const target = `=${session}:`;
    // Without TMUX, and with a folder of its own, a bare `tmux` in the pane reaches neither our server nor the user's.
    const scratch = socketPath(this.home, "nested");
    mkdirSync(scratch, { recursive: true, mode: 0o700 });
    const variables = Object.entries({ ...env, TMUX_TMPDIR: scratch, [LAUNCH_VARIABLE]: launchId });
    const wrapper = ["/usr/bin/env", "-u", "TMUX", "-u", "TMUX_PANE", `SHELL=${env.SHELL ?? "/bin/sh"}`];
    // env would take a program with "=" in its path for a variable.
    if (argv[0]?.includes("=")) wrapper.push("/bin/sh", "-c", 'exec "$@"', "sh");
    const options = { [OPTION.name]: name, [OPTION.launch]: launchId, [OPTION.label]: label };
    // A window that a person added can keep the session of an earlier launch alive.
    await this.attempt(["kill-session", "-t", `=${session}`]);
    const [line = ""] = await this.run(
      // -c is read as a format; an option's value is not.
      ["set-option", "-g", "@rig-cwd", cwd],
      [
        "new-session",
        ...["-d", "-s", session, "-n", session, "-c", "#{@rig-cwd}"],
        ...variables.flatMap(([key, value]) => ["-e", `${key}=${value}`]),
        ...["--", ...wrapper, ...argv],
      ],
      ...Object.entries(options).map(([key, value]): Command => ["set-option", "-p", "-t", target, "--", key, value]),
      ["display-message", "-p", "-t", target, PANE_FORMAT],
      ...(watched ? [this.link(target)] : []),
    );
    const pane = new Pane(this, parsePaneRow(line), false);
    this.byId.set(pane.row.id, pane);
    if (watched) this.streaming.add(pane);
    return pane;
  }

  /** Ends the panes' programs and everything they started, then removes their sessions. */
  async remove(panes: Pane[]): Promise<void> {
    if (panes.length === 0) return;
    await endProcesses(panes.map(({ row, alive }) => ({ launchId: row.launchId, pid: alive ? row.pid : undefined })));
    await this.beforeRemove?.(panes);
    const commands = panes.flatMap((pane): Command[] => [
      ...(pane.gone ? [] : [["kill-window", "-t", pane.row.id] satisfies Command]),
      ["kill-session", "-t", `=${sessionName(pane.row.name)}`],
    ]);
    await Promise.all(commands.map((command) => this.attempt(command)));
    await this.refresh();
  }

  stream(pane: Pane, on: boolean): void {
    if (this.streaming.has(pane) === on || (on && pane.gone)) return;
    if (on) this.streaming.add(pane);
    else this.streaming.delete(pane);
    // -k matters only once the pane's own session was killed: our link must not keep its program alive.
    this.tell(on ? this.link(pane.row.window) : ["unlink-window", "-k", "-t", `=${this.session}:${pane.row.window}`]);
  }

  /** The command by which a person joins the pane called `name`. */
  attachArgv(name: string): string[] {
    return ["tmux", "-S", this.socket, "attach", "-t", `=${sessionName(name)}`];
  }

  /** Leaves the panes running. */
  async close(): Promise<void> {
    this.closed = true;
    const connection = await this.connection?.catch(() => undefined);
    await connection?.close();
  }

  private link(window: string): Command {
    return ["link-window", "-d", "-s", window, "-t", `=${this.session}:`];
  }

  /** For a command whose target may have gone meanwhile. */
  private async attempt(command: Command): Promise<void> {
    await this.run(command).catch((error) => {
      if (!(error instanceof TmuxRefusal)) throw error;
    });
  }

  private tell(command: Command): void {
    this.attempt(command).catch((error) => this.report(error));
  }

  private report(error: unknown): void {
    if (!this.closed) this.onError(error);
  }

  private forget(pane: Pane): void {
    this.byId.delete(pane.row.id);
    this.stream(pane, false);
    pane.update(undefined);
  }

  private async connect(attempt = 1): Promise<Connection> {
    if (this.closed) throw new RigError("node_unreachable", "The node is stopping.", "Run the command again.");
    const connection = new Connection(this.socket, (line) => this.notified(line));
    try {
      await connection.run(serverSettings(connection.session));
    } catch (error) {
      await connection.close();
      // A server that is on its way out accepts a client and then drops it.
      if (attempt < CONNECT_ATTEMPTS) return this.connect(attempt + 1);
      this.connection = undefined;
      throw error;
    }
    this.session = connection.session;
    for (const pane of this.streaming) this.tell(this.link(pane.row.window));
    void connection.closed.then(() => {
      this.connection = undefined;
      if (this.byId.size > 0) void this.rescan();
    });
    return connection;
  }

  private notified(line: string): void {
    if (line.startsWith("%output ")) {
      const space = line.indexOf(" ", "%output ".length);
      const id = line.slice("%output ".length, space);
      const emit = (): unknown => this.byId.get(id)?.emit("output", line.slice(space + 1));
      // A pane's first output can share a read with the answer to `open`, whose caller has yet to run.
      setImmediate(emit);
    } else if (PANES_CHANGED.test(line)) {
      void this.rescan();
    }
  }

  /** A burst of notifications costs two scans. */
  private async rescan(): Promise<void> {
    const busy = this.scan !== "idle";
    this.scan = "stale";
    if (busy) return;
    while (this.scan === "stale" && !this.closed) {
      this.scan = "running";
      await this.refresh().catch((error) => this.report(error));
    }
    this.scan = "idle";
  }
}
