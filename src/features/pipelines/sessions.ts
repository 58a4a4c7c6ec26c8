import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { type Environment, TERMINAL_VARIABLES, withoutVariables } from "../../api/environment.js";
import { KeyedMutex } from "../../base/mutex.js";
import { endProcesses, LAUNCH_VARIABLE } from "../../platform/process/end-processes.js";
import { locateProgram } from "../../platform/process/find-program.js";
import { programCommand } from "../../platform/process/node-command.js";
import type { Pane } from "../../platform/tmux/pane.js";
import { type Command, startFolder } from "../../platform/tmux/quote.js";
import type { TmuxServer } from "../../platform/tmux/server.js";
import { OPTION } from "../../platform/tmux/settings.js";
import type { Plan } from "../runs/plan.js";
import type { PaneOptions } from "../runs/project.js";
import { digestOf } from "./compile.js";
import { type Layout, layoutOf } from "./layout.js";
import { exitFile, type PaneOrder } from "./pane-order.js";

const TITLE = "@rig-title";
const BORDER = ` #{${TITLE}}#{?pane_dead,: exit #{pane_dead_status},} `;
const PLACEHOLDER = ["/bin/sh", "-c", 'echo "Not started yet."; exec cat >/dev/null'];

function paneName(file: string, agent: string): string {
  return `${digestOf(file)}/${agent}`;
}

/** Each attempt has its own, so that one which ends late leaves the next one's alone. */
function secretsOption(launchId: string): string {
  return `@rig-secrets-${launchId}`;
}

function setOptions(scope: "-p" | "-w", target: string, options: Record<string, string>): Command[] {
  return Object.entries(options).map(([key, value]) => ["set-option", scope, "-t", target, "--", key, value]);
}

function variables(env: Environment): string[] {
  return Object.entries(env).flatMap(([name, value]) => ["-e", `${name}=${value}`]);
}

/** The tmux session of each pipeline. All it knows is kept in tmux, so a later node finds the same panes. */
export class PipelineSessions {
  readonly #locks = new KeyedMutex();

  constructor(
    private readonly tmux: TmuxServer,
    private readonly home: string,
  ) {}

  async panes(file: string): Promise<Pane[]> {
    return this.tmux.refresh(paneName(file, ""));
  }

  paneOf(panes: Pane[], file: string, agent: string): Pane | undefined {
    const name = paneName(file, agent);
    return panes.find(({ row }) => row.name === name);
  }

  /** Opens the pipeline's session, unless it is there. `env` is for the start commands. */
  arrange(plan: Plan, env: Environment): Promise<Pane[]> {
    return this.#locks.run(plan.file, () => this.#arrange(plan, env));
  }

  /** A step waits for a frozen tmux until its own timeout, since its agent may be running all the while. */
  whenResponsive<T>(work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    return this.tmux.whenResponsive(work, signal);
  }

  /** The exit status of the agent in a pane, once it has ended, from tmux or else from the pane's own program. */
  exitCodeOf({ row }: Pane): number | undefined {
    if (row.exitCode !== undefined) return row.exitCode;
    const file = exitFile(this.tmux.socket, row.launchId);
    const written = existsSync(file) ? readFileSync(file, "utf8") : "";
    return written ? Number(written) : undefined;
  }

  /**
   * Starts the order in the agent's pane, in place of what ran there, unless it has been started. The order itself is
   * on no command line.
   */
  async launch(plan: Plan, agent: string, env: Environment, order: PaneOrder, label: string): Promise<void> {
    const { file } = plan;
    const pane = await this.#locks.run(file, async () => {
      const panes = await this.#arrange(plan, env);
      const found = this.paneOf(panes, file, agent);
      if (found || !panes[0]) return found;
      // Someone has closed it.
      await this.tmux.run(...this.#window(plan, env, layoutOf(plan), panes[0].row.session, [{ name: agent }], false));
      return this.paneOf(await this.panes(file), file, agent);
    });
    if (!pane) throw new Error(`tmux has no pane for ${agent}.`);
    if (pane.row.launchId === order.launchId) return;
    // An earlier attempt may have left something in the background.
    if (pane.row.label) await endProcesses([{ launchId: pane.row.launchId }]);
    const { launchId } = order;
    const own = { PATH: process.env.PATH ?? "", [LAUNCH_VARIABLE]: launchId };
    const runner = [...programCommand("pane"), this.tmux.socket, launchId];
    await this.tmux.run(
      ["set-buffer", "-b", launchId, "--", JSON.stringify(order)],
      ["respawn-pane", "-k", "-t", pane.row.id, "-c", "/", ...variables(own), "--", ...runner],
      ...setOptions("-p", pane.row.id, {
        [OPTION.launch]: launchId,
        [OPTION.label]: label,
        [secretsOption(launchId)]: JSON.stringify(order.secrets),
      }),
    );
  }

  /** Those that its agent was started with. A later node no longer has the ones that came from the caller's shell. */
  async secretsOf({ row }: Pane): Promise<string[]> {
    return JSON.parse(
      (await this.tmux.run(["show-options", "-pv", "-t", row.id, secretsOption(row.launchId)])).join(""),
    );
  }

  /** Removes what was kept for an attempt whose outcome is now stored. */
  async forget(file: string, agent: string, launchId: string): Promise<void> {
    rmSync(exitFile(this.tmux.socket, launchId), { force: true });
    const clearing = this.whenResponsive(async () => {
      const pane = this.paneOf(await this.panes(file), file, agent);
      if (pane) await this.tmux.run(["set-option", "-pu", "-t", pane.row.id, secretsOption(launchId)]);
    });
    // Nothing waits for a frozen tmux to thaw, and a pane that has gone took its secrets with it.
    clearing.catch(() => {});
  }

  /** The command by which a person joins the panes, with `focus` in front. */
  async attachArgv([first]: Pane[], focus?: Pane): Promise<string[]> {
    if (focus) await this.tmux.run(["select-window", "-t", focus.row.id], ["select-pane", "-t", focus.row.id]);
    return first ? this.tmux.attachArgv(first.row.session) : [];
  }

  /** Ends all that the panes started, and removes the session. */
  close(file: string): Promise<void> {
    return this.#locks.run(file, async () => {
      const panes = await this.panes(file);
      if (panes.length === 0) return;
      await endProcesses(panes.map(({ row, alive }) => ({ launchId: row.launchId, pid: alive ? row.pid : undefined })));
      const sessions = new Set((await this.panes(file)).map(({ row }) => row.session));
      for (const session of sessions) await this.tmux.run(["kill-session", "-t", `=${session}`]);
    });
  }

  async #arrange(plan: Plan, env: Environment): Promise<Pane[]> {
    const panes = await this.panes(plan.file);
    const layout = panes.length === 0 ? layoutOf(plan) : undefined;
    if (!layout?.windows.length) return panes;
    // Two pipelines may ask for one name.
    await this.#locks.run("", async () => {
      const taken = await this.tmux.run(["list-sessions", "-F", "#{session_name}"]);
      let session = layout.session;
      for (let count = 2; taken.includes(session); count++) session = `${layout.session}-${count}`;
      for (const [index, places] of layout.windows.entries()) {
        await this.tmux.run(...this.#window(plan, env, layout, session, places, index === 0));
      }
    });
    return this.panes(plan.file);
  }

  /** The commands that add one window. Each new pane is its active one, and so the target of what follows. */
  #window(
    plan: Plan,
    env: Environment,
    layout: Layout,
    session: string,
    places: PaneOptions[],
    first: boolean,
  ): Command[] {
    const window = `=${session}:{end}`;
    const shell = locateProgram(layout.shell ?? "/bin/sh", "/", env.PATH ?? "") ?? "/bin/sh";
    const folder = startFolder(dirname(plan.file));
    const title = ["-n", places[0]?.name.replaceAll("#", "##") ?? ""];
    const opening: Command = first
      ? ["new-session", "-d", "-s", session, ...title]
      : ["new-window", "-d", "-a", "-t", window, ...title];
    const open = ({ name, start_command: line }: PaneOptions, index: number): Command[] => {
      const launchId = randomUUID();
      const given = { ...withoutVariables(env, TERMINAL_VARIABLES), [LAUNCH_VARIABLE]: launchId };
      const beside = ["/usr/bin/env", "-u", "TMUX", "-u", "TMUX_PANE", shell, "-c", line ?? ""];
      const creation: Command = index === 0 ? opening : ["split-window", "-t", window];
      // `new-session -e` would keep the variables for the whole session.
      const start: Command = ["respawn-pane", "-k", "-t", window, ...folder.flag, ...variables(given), "--", ...beside];
      return [
        [...creation, ...folder.flag, "--", ...PLACEHOLDER],
        ...(line === undefined ? [] : [start]),
        ...setOptions("-p", window, {
          [OPTION.name]: paneName(plan.file, line === undefined ? name : "+"),
          [OPTION.launch]: launchId,
          [TITLE]: line === undefined ? name : `${name} (start_command)`,
        }),
        // Makes room for the next split.
        ["select-layout", "-t", window, "tiled"],
      ];
    };
    const resize = ({ height, width }: PaneOptions, index: number): Command[] => {
      const sizes = [...(height ? ["-y", height] : []), ...(width ? ["-x", width] : [])];
      return sizes.length > 0 ? [["resize-pane", "-t", `${window}.${index}`, ...sizes]] : [];
    };
    return [
      ...folder.before,
      ...places.flatMap(open),
      ...setOptions("-w", window, { "pane-border-status": "top", "pane-border-format": BORDER }),
      ["select-layout", "-t", window, layout.layout],
      ...places.flatMap(resize),
      ["select-pane", "-t", `${window}.0`],
      ["set-option", "-t", window, "default-shell", shell],
      ["set-option", "-t", window, "status-right", "Ctrl-b d leaves; Ctrl-b o: next pane"],
      ["set-environment", "-t", `=${session}`, "OPENRIG_HOME", this.home],
    ];
  }
}
