import { cpSync, existsSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { SKILL_FILE } from "../seats/spec/layers.js";
import type { Resource, SeatPlan } from "../seats/spec/plan.js";

/** The seat's skills and those of its plugins, for an agent that cannot load a plugin whole. */
export function allSkills({ skills, plugins }: SeatPlan): Resource[] {
  const inPlugins = plugins.flatMap(({ id, path }) => {
    const folder = join(path, "skills");
    const names = existsSync(folder) ? readdirSync(folder) : [];
    return names.map((name) => ({ id: `${id}-${name}`, path: join(folder, name) }));
  });
  return [...skills, ...inPlugins.filter(({ path }) => existsSync(join(path, SKILL_FILE)))];
}

/** Copies, because agents do not follow a link out of the folder that they were given. */
export function copyResources(resources: Resource[], folder: string, suffix = ""): string {
  mkdirSync(folder, { recursive: true });
  for (const { id, path } of resources) cpSync(path, join(folder, id + suffix), { recursive: true, dereference: true });
  return folder;
}
