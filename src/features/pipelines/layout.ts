import type { Environment } from "../../api/environment.js";
import { didYouMean } from "../../base/nearest.js";
import type { DataFile } from "../../platform/files/data-file.js";
import { locateProgram } from "../../platform/process/find-program.js";
import type { Plan } from "../runs/plan.js";
import { type PaneOptions, type ProjectSpec, readProject } from "../runs/project.js";

/** Each still has a few lines on a laptop's screen. */
const PANES_A_WINDOW = 6;

export interface Layout {
  session: string;
  layout: string;
  shell: string | undefined;
  /** Each entry is an agent's pane or, with `start_command`, the one beside it. */
  windows: PaneOptions[][];
}

export function checkLayout(file: DataFile<ProjectSpec>, agents: ReadonlySet<string>, env: Environment): void {
  const { default_shell: shell, pane_options: panes = [] } = file.data?.tmux ?? {};
  if (shell !== undefined && !locateProgram(shell, "/", env.PATH ?? "")) {
    file.warn(["tmux", "default_shell"], `${shell} is not installed, so /bin/sh is used.`, "Name another shell.");
  }
  for (const [index, { name, start_command: command }] of panes.entries()) {
    if (agents.has(name) || command !== undefined) continue;
    const hint = didYouMean(name, agents, "Name an agent, or give the pane a `start_command`.");
    file.warn(["tmux", "pane_options", index, "name"], `There is no agent "${name}".`, hint);
  }
}

/** The panes of a pipeline, as its project's settings have them now. An `http` agent has none of its own. */
export function layoutOf({ name, steps, folders }: Plan): Layout {
  const tmux = readProject(folders)?.data?.tmux ?? {};
  const options = tmux.pane_options ?? [];
  const inPane = new Set(steps.flatMap((step) => (step.action === "http" ? [] : step.name)));
  const windows: PaneOptions[][] = [];
  for (const name of new Set([...steps, ...options].map((each) => each.name))) {
    const own = options.filter((option) => option.name === name);
    const beside = own.filter((option) => option.start_command !== undefined);
    const group = inPane.has(name)
      ? [
          ...beside.map(({ start_command }) => ({ name, start_command })),
          { name, height: own[0]?.height, width: own[0]?.width },
        ].reverse()
      : beside;
    const last = windows.at(-1);
    if (last && last.length + group.length <= PANES_A_WINDOW) last.push(...group);
    else if (group.length > 0) windows.push(group);
  }
  return {
    // With no "@", it is no seat's name.
    session: (tmux.session_name ?? name).replace(/[^\p{L}\p{N}_-]+/gu, "-").replace(/^[-_]+/, "") || "pipeline",
    layout: tmux.layout ?? "tiled",
    shell: tmux.default_shell,
    windows,
  };
}
