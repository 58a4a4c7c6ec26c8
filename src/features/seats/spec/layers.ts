import { basename, dirname, join } from "node:path";
import type { Startup, StartupFile } from "./common-schema.js";
import { obstacle, type Place, present, within } from "./place.js";
import { OCCASIONS, type Resource, type RuntimeName, type RuntimeResource, type SeatPlan } from "./plan.js";

export const SKILL_FILE = "SKILL.md";

type Delivered = Pick<SeatPlan, "guidance" | "skills" | "subagents" | "plugins" | "runtimeResources" | "startup">;

/** What one level (agent, profile, culture, rig, pod or member) gives its seats. */
export interface Layer extends Delivered {
  runtimeResources: (RuntimeResource & { runtime: string })[];
}

export function emptyLayer(): Layer {
  return { guidance: [], skills: [], subagents: [], plugins: [], runtimeResources: [], startup: [] };
}

/** The layer of the `startup` key of whatever is at `owner`. */
export function startupLayer(owner: Place, startup: Startup | undefined): Layer {
  const layer = emptyLayer();
  for (const [index, file] of (startup?.files ?? []).entries()) {
    addFile(layer, within(owner, "startup", "files", index, "path"), file);
  }
  for (const [index, action] of (startup?.actions ?? []).entries()) {
    const { type, value, phase = "after_files", idempotent = false, applies_on = [...OCCASIONS] } = action;
    if (type === "startup_proof")
      owner.file.ignore([...owner.at, "startup", "actions", index], "startup_proof actions");
    else layer.startup.push({ type, value, phase, idempotent, appliesOn: applies_on });
  }
  return layer;
}

export function addFile(layer: Layer, place: Place, file: StartupFile): void {
  const { delivery_hint: hint = "auto", required = true, applies_on: appliesOn } = file;
  const written = place.file.resolve(file.path);
  const path = hint === "skill_install" && !obstacle(written, "folder") ? join(written, SKILL_FILE) : written;
  if (required ? !present(place, path, "file") : obstacle(path, "file")) return;

  if (basename(path) === SKILL_FILE && (hint === "auto" || hint === "skill_install")) {
    layer.skills.push({ id: basename(dirname(path)), path: dirname(path), appliesOn });
  } else if (hint === "send_text" || (hint === "auto" && !/\.(md|markdown)$/i.test(path))) {
    layer.startup.push({
      type: "send_file",
      phase: "files",
      path,
      idempotent: true,
      appliesOn: appliesOn ?? [...OCCASIONS],
    });
  } else {
    // Agents find a skill only by its SKILL.md, so any other file marked as one reaches them as guidance.
    layer.guidance.push({ id: basename(path), path, appliesOn });
  }
}

/** Adds the layers up for a seat of one runtime. */
export function flatten(layers: Layer[], runtime: RuntimeName): Delivered {
  const forRuntime = layers.flatMap((layer) => layer.runtimeResources).filter((each) => each.runtime === runtime);
  const steps = layers.flatMap((layer) => layer.startup);
  return {
    guidance: distinct(layers.flatMap((layer) => layer.guidance)),
    skills: distinct(layers.flatMap((layer) => layer.skills)),
    subagents: distinct(layers.flatMap((layer) => layer.subagents)),
    plugins: distinct(layers.flatMap((layer) => layer.plugins)),
    runtimeResources: distinct(forRuntime.map(({ id, path, type }) => ({ id, path, type }))),
    // A shell would run a file meant for agents to read, and a worker reads nothing but items.
    startup: runtime === "worker" ? [] : steps.filter((step) => runtime !== "terminal" || step.type !== "send_file"),
  };
}

/** Keeps each path once, at its first position, and gives each an id that is safe and its own. */
function distinct<R extends Resource>(resources: R[]): R[] {
  const byPath = new Map<string, R>();
  const taken = new Set<string>();
  for (const resource of resources) {
    const first = byPath.get(resource.path);
    if (first) {
      first.appliesOn = first.appliesOn &&
        resource.appliesOn && [...new Set([...first.appliesOn, ...resource.appliesOn])];
      continue;
    }
    const safe = resource.id.replace(/[^\w.-]+|^[.-]+/g, "_").slice(0, 100);
    let id = safe;
    for (let count = 2; taken.has(id); count++) id = `${safe}-${count}`;
    taken.add(id);
    byPath.set(resource.path, { ...resource, id });
  }
  return [...byPath.values()];
}
