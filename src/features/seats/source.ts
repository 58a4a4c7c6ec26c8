import { existsSync, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { RigError } from "../../api/errors.js";
import { mapValues } from "../../base/collections.js";
import { parseJson } from "../../base/json.js";
import { nearest } from "../../base/nearest.js";
import { otherKind } from "../../platform/files/kind.js";
import { formatProblem, invalidFile } from "../../platform/files/problem.js";
import type { SeatRegistry } from "./seat-registry.js";
import { lacksValues, withoutValues } from "./spec/jobs.js";
import type { RigPlan } from "./spec/plan.js";
import { readRig } from "./spec/read-rig.js";
import { isStarterPath, starterFile, starterNames } from "./starters.js";
import type { RigRecord } from "./tables.js";

export const DEFAULT_FILES = ["rig.yaml", "rig.yml", "agents.yaml", "agents.yml"];

/** A rig as its file describes it now. */
export interface RigSource {
  plan: RigPlan;
  cwd: string | null;
  warnings: string[];
}

/** The rig file that `target` names: a file, or a folder with a rig file in it. */
export function findRigFile(target: string, directory: string): string | undefined {
  const path = resolve(directory, target);
  if (!existsSync(path)) return undefined;
  return statSync(path).isDirectory() ? DEFAULT_FILES.map((name) => join(path, name)).find(existsSync) : path;
}

export function noRigFile(target: string, directory: string): RigError {
  const path = resolve(directory, target);
  const message = existsSync(path) ? `There is no rig.yaml or agents.yaml in ${path}.` : `There is no file ${path}.`;
  return new RigError("file_not_found", message, "Give the path of a rig file.");
}

function read(file: string, cwd: string | null): RigSource {
  const { plan, problems } = readRig(file, { cwd: cwd ?? undefined });
  if (!plan) throw otherKind(file, "rig") ?? invalidFile(problems);
  return { plan, cwd, warnings: problems.map(formatProblem) };
}

/** The whole of a rig that spans hosts, with this host's paths. Nothing until its files have arrived. */
export function readPart(file: string): RigSource | undefined {
  return existsSync(file) ? parseJson<RigSource>(readFileSync(file, "utf8")) : undefined;
}

/** Reads a known rig's file again or, if it spans hosts, what this host was given of it. */
export function reread(record: RigRecord): RigSource {
  if (!record.plan.part) return rereadFile(record);
  const source = readPart(record.plan.part);
  if (source) return source;
  const hint = `Run \`rig up\` again on the host that has ${record.plan.file}.`;
  throw new RigError("file_not_found", `The files of the rig ${record.name} have not reached this host.`, hint);
}

export function rereadFile(record: RigRecord, cwd = record.cwd): RigSource {
  // An upgrade can move the package, and its starters with it.
  const file = (isStarterPath(record.plan.file, record.name) && starterFile(record.name)) || record.plan.file;
  const hint = "Run `rig up FILE` with the rig's file.";
  if (!existsSync(file)) {
    const given = record.plan.part && cwd === record.cwd ? readPart(record.plan.part) : undefined;
    if (!given && (!record.whole || record.plan.part || cwd !== record.cwd))
      throw new RigError("file_not_found", `${file} has gone.`, hint);
    return {
      plan: given?.plan ?? record.plan,
      cwd,
      warnings: [`${file} has gone, so the rig is as it was last read.`],
    };
  }
  const source = read(file, cwd);
  if (source.plan.name === record.name) return source;
  throw new RigError("invalid_file", `${file} now describes the rig ${source.plan.name}, not ${record.name}.`, hint);
}

function readStarter(file: string, folder: string | undefined): RigSource {
  if (folder !== undefined) return read(file, folder);
  const hint = "Name the project's folder on that host with --cwd.";
  throw new RigError("invalid_argument", "A starter works in the caller's folder, and this call has none.", hint);
}

/** Whoever names a starter again from another project probably expects it there. */
function starterElsewhere({ name, plan, cwd }: RigRecord, folder: string | undefined): string[] {
  if (!isStarterPath(plan.file, name) || folder === undefined || folder === cwd) return [];
  const move = `\`rig down ${name}\`, then \`rig up ${name} --cwd . --fresh\``;
  return [`${name} works in ${cwd}, where it was first started. To move it here, run ${move}.`];
}

function nothingToBoot(registry: SeatRegistry, target: string): RigError {
  const known = [...new Set([...registry.allRigs().map(({ name }) => name), ...starterNames()])];
  const choices = nearest(target, known);
  const guess = choices.length > 0 ? `Did you mean ${choices.join(" or ")}? ` : "";
  return new RigError(
    "rig_not_found",
    `There is no rig, file or starter "${target}" on this host.`,
    `${guess}Give a file, a rig from \`rig ps\`, or a starter: ${starterNames().join(", ")}.`,
    { choices },
  );
}

/**
 * What `rig up TARGET` means: a known rig, else a file or a folder with one (`./NAME` always is), else a starter.
 * A caller on another host has no folder here.
 */
export function findSource(
  registry: SeatRegistry,
  target: string,
  callerFolder: string | undefined,
  cwdFlag?: string,
): RigSource {
  const directory = callerFolder ?? homedir();
  const cwd = cwdFlag === undefined ? undefined : resolve(directory, cwdFlag);
  const file = registry.rig(target) ? undefined : findRigFile(target, directory);
  if (file) return read(file, cwd ?? registry.allRigs().find((record) => record.plan.file === file)?.cwd ?? null);
  if (!registry.rig(target) && /^\.*$|\/|\.(ya?ml|json)$/.test(target)) throw noRigFile(target, directory);
  const starter = registry.rig(target) ? undefined : starterFile(target);
  if (starter) return readStarter(starter, cwd ?? callerFolder);
  const record = registry.rig(target);
  if (!record) throw nothingToBoot(registry, target);
  const source = rereadFile(record, cwd);
  if (cwd === undefined) source.warnings.push(...starterElsewhere(record, callerFolder));
  return source;
}

export function recordOf(plan: RigPlan, cwd: string | null): RigRecord {
  const seats = plan.seats.map((seat) => ({ ...seat, env: mapValues(seat.env, () => "") }));
  const jobs = plan.jobs && withoutValues(plan.jobs);
  const leftOut = [plan.mcpServers, ...seats.map((seat) => seat.env)].some((part) => Object.keys(part).length > 0);
  const whole = !leftOut && !(jobs && lacksValues(jobs));
  return { name: plan.name, up: true, cwd, plan: { ...plan, seats, jobs, mcpServers: {} }, whole };
}
