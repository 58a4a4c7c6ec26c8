import { readdirSync, readFileSync } from "node:fs";
import { basename } from "node:path";
import { oneOf } from "../../api/errors.js";
import type { Starter } from "../../api/gen/rigmesh/v1/starters.js";
import { packagePath } from "../../base/programs.js";
import { invalidFile } from "../../platform/files/problem.js";
import { readRig } from "./spec/read-rig.js";

const FOLDER = "starters";

export function starterNames(): string[] {
  return readdirSync(packagePath(FOLDER)).flatMap((file) => (file.endsWith(".yaml") ? basename(file, ".yaml") : []));
}

export function starterFile(name: string): string | undefined {
  return starterNames().includes(name) ? pathOf(name) : undefined;
}

/** Whether `file` is the starter `name`, of this installation or of one that was somewhere else. */
export function isStarterPath(file: string, name: string): boolean {
  return file === pathOf(name) || file.endsWith(`/node_modules/rigmesh/${FOLDER}/${name}.yaml`);
}

function pathOf(name: string): string {
  return packagePath(FOLDER, `${name}.yaml`);
}

export function describeStarter(name: string): Starter {
  const file = pathOf(oneOf("starter", name, starterNames()));
  const { plan, problems } = readRig(file);
  if (!plan) throw invalidFile(problems);
  const seats = plan.seats.map((seat) => ({ sessionName: seat.name, runtime: seat.runtime }));
  return { name, summary: plan.summary ?? "", file, seats, source: readFileSync(file, "utf8") };
}
