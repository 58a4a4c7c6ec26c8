import { randomUUID } from "node:crypto";
import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Environment } from "../../api/environment.js";
import { socketPath } from "../../api/home.js";
import { sha256 } from "../../base/secrets.js";
import { endProcesses, LAUNCH_VARIABLE } from "../process/end-processes.js";
import { hasEnded, signalProcess } from "../process/processes.js";
import { TmuxClient } from "./client.js";
import { NODE_SESSION, TmuxRefusal } from "./connection.js";
import { PANE_FORMAT, Pane, type PaneHost, type PaneRow, parsePaneRow } from "./pane.js";
import { type Command, startFolder } from "./quote.js";
import { sessionName } from "./sessions.js";
import { OPTION, type PaneScope, reportExits, SIZE } from "./settings.js";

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
  /** Set `TMUX`, to a server of the pane's own. A shell's start-up files then do not start a tmux around the shell. */
  insideTmux?: boolean;
}

const PANES_CHANGED =
  /^%(sessions-changed|client-(detached|session-changed)|(unlinked-)?window-(close|renamed)|pane-mode-changed|subscription-changed)/;
const EXIT_CHECK_MS = 5000;

function lacksStatus({ exitCode, signal }: PaneRow): boolean {
  return exitCode === undefined && signal === undefined;
}

/** The panes that we started in the private tmux server of one home. */
export class TmuxServer extends TmuxClient implements PaneHost {
  /** Runs once the programs have ended, while their last words can still be read. */
  beforeRemove?: (panes: Pane[]) => Promise<unknown>;
  private serverPid = 0;
  private readonly exitCheck = setInterval(() => this.checkExits(), EXIT_CHECK_MS).unref();
  private readonly byId = new Map<string, Pane>();
  private readonly streaming = new Set<Pane>();
  /** A link is kept while its pane is paused: tmux announces each one that goes, which costs a scan. */
  private readonly linked = new Set<Pane>();
  private exitsReported: PaneScope = "linked";
  private scan: "idle" | "running" | "stale" = "idle";

  constructor(
    private readonly home: string,
    onError: (error: unknown) => void,
  ) {
    super(socketPath(home, "tmux.sock"), onError);
  }

  /**
   * Asks tmux for the state of every pane of ours, those that an earlier node started included. With `part`, it asks
   * only for those that have that in their name, which is far quicker among hundreds.
   */
  async refresh(part = ""): Promise<Pane[]> {
    const isAsked = ({ row }: Pane): boolean => row.name.includes(part);
    const known = new Set(this.byId.values());
    const rows = await this.list(part);
    const own = (row: PaneRow): boolean => !NODE_SESSION.test(row.session);
    const found = new Map(rows.filter((row) => row.launchId && own(row)).map((row) => [row.id, row]));
    for (const [id, pane] of this.byId) {
      const row = found.get(id);
      if (row?.launchId === pane.row.launchId) pane.update(row);
      // A pane that was opened meanwhile may be newer than the list.
      else if (isAsked(pane) && (known.has(pane) || pane.adopted)) this.forget(pane);
    }
    for (const [id, row] of found) if (!this.byId.has(id)) this.byId.set(id, new Pane(this, row, true));
    for (const window of new Set([...found.values()].flatMap((row) => (row.resized ? row.window : [])))) {
      // Resizing also fixes the size, and the window is to follow the next visitor again.
      const resize: Command = ["resize-window", "-t", window, "-x", SIZE.columns, "-y", SIZE.rows];
      this.tell(resize, ["set-option", "-wu", "-t", window, "window-size"]);
    }
    // A client that was given up before tmux answered it leaves its session behind.
    for (const { session } of rows.filter((row) => !own(row) && row.session !== this.session)) {
      this.tell(["kill-session", "-t", `=${session}:`]);
    }
    // A seat's pane is linked, and a pipeline's is not.
    const scope = [...this.byId.values()].some((pane) => pane.alive && !this.linked.has(pane)) ? "all" : "linked";
    if (scope !== this.exitsReported) this.tell(reportExits(scope));
    this.exitsReported = scope;
    return [...this.byId.values()].filter(isAsked);
  }

  /** Starts `argv` as the pane's own command, so that no shell is left when it ends. */
  async open({ name, argv, cwd, env, label = "", watched, insideTmux }: PaneSpec): Promise<Pane> {
    const launchId = randomUUID();
    const session = sessionName(name);
    const target = `=${session}:`;
    const scratch = this.nestedFolder(name);
    mkdirSync(scratch, { recursive: true, mode: 0o700 });
    const variables = Object.entries({ ...env, TMUX_TMPDIR: scratch, [LAUNCH_VARIABLE]: launchId });
    const wrapper = ["/usr/bin/env", "-u", "TMUX", "-u", "TMUX_PANE", `SHELL=${env.SHELL ?? "/bin/sh"}`];
    if (insideTmux) wrapper.push(`TMUX=${join(scratch, "default")},0,0`);
    // env would take a program with "=" in its path for a variable.
    if (argv[0]?.includes("=")) wrapper.push("/bin/sh", "-c", 'exec "$@"', "sh");
    const options = { [OPTION.name]: name, [OPTION.launch]: launchId, [OPTION.label]: label };
    // The link is to the connection's own session.
    await this.reach();
    const folder = startFolder(cwd);
    const commands: Command[] = [
      ...folder.before,
      [
        "new-session",
        ...["-d", "-s", session, "-n", session, ...folder.flag],
        ...variables.flatMap(([key, value]) => ["-e", `${key}=${value}`]),
        ...["--", ...wrapper, ...argv],
      ],
      ...Object.entries(options).map(([key, value]): Command => ["set-option", "-p", "-t", target, "--", key, value]),
      ["display-message", "-p", "-t", target, PANE_FORMAT],
      ...(watched ? [this.link(target)] : []),
    ];
    const [line = ""] = await this.run(...commands).catch(async (error) => {
      if (!(error instanceof TmuxRefusal && error.message.includes("duplicate session"))) throw error;
      // A window that a person added can keep the session of an earlier launch alive.
      await this.attempt(["kill-session", "-t", `=${session}`]);
      return this.run(...commands);
    });
    const pane = new Pane(this, parsePaneRow(line), false);
    this.byId.set(pane.row.id, pane);
    if (watched) {
      pane.blank = true;
      this.streaming.add(pane);
      this.linked.add(pane);
    }
    return pane;
  }

  /** Ends the panes' programs and everything they started, then removes their sessions. */
  async remove(panes: Pane[]): Promise<void> {
    if (panes.length === 0) return;
    await endProcesses(panes.map(({ row, alive }) => ({ launchId: row.launchId, pid: alive ? row.pid : undefined })));
    await this.beforeRemove?.(panes);
    // The session goes first. tmux crashes if it is killed just after its current window has changed, as it does when
    // that window is killed and a person has added another.
    const commands = panes.flatMap((pane): Command[] => [
      ["kill-session", "-t", `=${sessionName(pane.row.name)}`],
      ...(pane.gone ? [] : [["kill-window", "-t", pane.row.id] satisfies Command]),
    ]);
    await Promise.all(commands.map((command) => this.attempt(command)));
    for (const { row } of panes) rmSync(this.nestedFolder(row.name), { recursive: true, force: true });
    await this.refresh();
  }

  stream(pane: Pane, on: boolean): void {
    if (this.streaming.has(pane) === on || (on && pane.gone)) return;
    if (on) this.streaming.add(pane);
    else this.streaming.delete(pane);
    pane.mayHavePrinted();
    // Unless it is paused, tmux keeps for us all that the pane prints from now on.
    const flow: Command = ["refresh-client", "-A", `${pane.row.id}:${on ? "continue" : "pause"}`];
    this.tell(flow, ...(on && !this.linked.has(pane) ? [this.link(pane.row.window)] : []));
    if (on) this.linked.add(pane);
  }

  /** The command by which a person joins the pane called `name`. */
  attachArgv(name: string): string[] {
    // Without -u, tmux draws `_` for all but ASCII unless the person's locale names UTF-8.
    return ["tmux", "-S", this.socket, "-u", "attach", "-t", `=${sessionName(name)}`];
  }

  /** Leaves the panes running. */
  override close(): Promise<void> {
    clearInterval(this.exitCheck);
    return super.close();
  }

  /** With this for TMUX_TMPDIR, a bare `tmux` in a pane reaches neither our server, another pane's nor the user's. */
  private nestedFolder(name: string): string {
    return socketPath(this.home, `t/${sha256(name).slice(0, 12)}`);
  }

  private async list(part: string): Promise<PaneRow[]> {
    // Our own session would list each watched pane a second time.
    const elsewhere = `#{!=:#{session_name},${this.session}}`;
    const filter = part ? `#{?${elsewhere},#{m:*${part}*,#{${OPTION.name}}},0}` : elsewhere;
    const list: Command = ["list-panes", "-a", "-f", filter, "-F", PANE_FORMAT];
    const [pid, ...lines] = await this.run(["display-message", "-p", "#{pid}"], list);
    this.serverPid = Number(pid);
    const rows = lines.map(parsePaneRow);
    if (!rows.some((row) => row.dead && lacksStatus(row))) return rows;
    this.collectStatuses();
    return (await this.run(list)).map(parsePaneRow);
  }

  /** A tmux built with utempter drops a SIGCHLD that comes while it closes a pane. Any later one makes up for it. */
  private collectStatuses(): void {
    if (this.serverPid) signalProcess(this.serverPid, "SIGCHLD");
  }

  /** Asks the system, since tmux may have missed an exit or be frozen. */
  private checkExits(): void {
    const panes = [...this.byId.values()].filter(({ row }) => lacksStatus(row));
    if (panes.length === 0) return;
    this.collectStatuses();
    // Only a frozen tmux leaves its children uncollected, and only then is the dearer test needed.
    if (this.problem) for (const pane of panes) pane.update({ ...pane.row, dead: hasEnded(pane.row.pid) });
    else if (panes.some(({ row }) => !signalProcess(row.pid, 0))) void this.rescan();
  }

  private link(window: string): Command {
    return ["link-window", "-d", "-s", window, "-t", `=${this.session}:`];
  }

  private forget(pane: Pane): void {
    this.byId.delete(pane.row.id);
    this.stream(pane, false);
    // -k matters only once the pane's own session was killed: our link must not keep its program alive.
    if (this.linked.delete(pane)) this.tell(["unlink-window", "-k", "-t", `=${this.session}:${pane.row.window}`]);
    pane.update(undefined);
  }

  protected connected(): void {
    for (const pane of this.streaming) {
      this.tell(this.link(pane.row.window));
      this.linked.add(pane);
    }
  }

  protected disconnected(): void {
    this.serverPid = 0;
    this.linked.clear();
    this.exitsReported = "linked";
    for (const pane of this.streaming) pane.mayHavePrinted();
    if (this.byId.size > 0) void this.rescan();
  }

  protected recovered(): void {
    void this.rescan();
    this.emit("recover");
    for (const pane of this.byId.values()) pane.emit("change");
  }

  protected notified(line: string): void {
    if (line.startsWith("%output ")) {
      const space = line.indexOf(" ", "%output ".length);
      const id = line.slice("%output ".length, space);
      const emit = (): void => this.byId.get(id)?.printed(line.slice(space + 1));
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
