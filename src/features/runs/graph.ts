import { append } from "../../base/collections.js";
import { didYouMean } from "../../base/nearest.js";
import type { DataFile } from "../../platform/files/data-file.js";
import type { DataPath } from "../../platform/files/schema.js";

export interface Listed {
  name: string;
  depends_on?: string[];
}

export interface Placed<T> {
  spec: T;
  /** Its place in the file's list. */
  index: number;
  /** Those that exist, each once. */
  dependsOn: string[];
}

/**
 * The entries of the list under `key`, each after those it depends on. It reports repeated names, unknown
 * dependencies and cycles; the entries in or behind a cycle come last.
 */
export function orderGraph<T extends Listed>(file: DataFile<unknown>, key: string, specs: T[]): Placed<T>[] {
  const byName = new Map<string, Placed<T>>();
  for (const [index, spec] of specs.entries()) {
    if (!byName.has(spec.name)) byName.set(spec.name, { spec, index, dependsOn: [] });
    else file.error([key, index, "name"], `The name "${spec.name}" is used twice.`, "Give each its own name.");
  }
  const dependents = new Map<string, Placed<T>[]>();
  const unmet = new Map<Placed<T>, number>();
  for (const placed of byName.values()) {
    const written = placed.spec.depends_on ?? [];
    for (const [at, name] of written.entries()) {
      if (byName.has(name)) continue;
      const hint = didYouMean(name, byName.keys(), `Name one of the ${key} in this file.`);
      file.error(
        [key, placed.index, "depends_on", at],
        `"${placed.spec.name}" depends on "${name}", which does not exist.`,
        hint,
      );
    }
    placed.dependsOn = [...new Set(written)].filter((name) => byName.has(name));
    for (const name of placed.dependsOn) append(dependents, name, placed);
    unmet.set(placed, placed.dependsOn.length);
  }
  const ordered = [...byName.values()].filter(({ dependsOn }) => dependsOn.length === 0);
  for (const placed of ordered) {
    unmet.delete(placed);
    for (const dependent of dependents.get(placed.spec.name) ?? []) {
      const left = (unmet.get(dependent) ?? 0) - 1;
      unmet.set(dependent, left);
      if (left === 0) ordered.push(dependent);
    }
  }
  reportCycles(file, key, new Map([...unmet.keys()].map((placed) => [placed.spec.name, placed])));
  return [...ordered, ...unmet.keys()];
}

/** Each of `stuck` depends on another of them, so a walk from any of them ends in a cycle. */
function reportCycles(file: DataFile<unknown>, key: string, stuck: Map<string, Placed<Listed>>): void {
  const seen = new Set<string>();
  for (const start of stuck.keys()) {
    const walk: string[] = [];
    let name = start;
    while (!seen.has(name)) {
      seen.add(name);
      walk.push(name);
      name = stuck.get(name)?.dependsOn.find((dependency) => stuck.has(dependency)) ?? name;
    }
    if (!walk.includes(name)) continue;
    const cycle = [...walk.slice(walk.indexOf(name)), name];
    const shown = cycle.length > 12 ? [...cycle.slice(0, 10), "…", name] : cycle;
    const at = [key, stuck.get(name)?.index ?? 0, "depends_on"];
    file.error(at, `The dependencies form a cycle: ${shown.join(" → ")}.`, "Remove one of them.");
  }
}

/** A template at `at`, in the step `from`, reads the output of `target`. */
export interface Use {
  from: string;
  target: string;
  at: DataPath;
}

export function checkUses(file: DataFile<unknown>, ordered: Placed<Listed>[], uses: Use[]): void {
  for (const { from, target, at } of notAncestors(ordered, uses)) {
    const message = `"${from}" uses the output of "${target}", which does not come before it.`;
    file.error(at, message, `Add ${target} to its \`depends_on\`.`);
  }
}

/** Of the pairs, those whose `target` is not an ancestor of their `from`. One pass over the graph serves 32 targets. */
export function notAncestors<Pair extends { from: string; target: string }>(
  ordered: Placed<Listed>[],
  pairs: Pair[],
): Pair[] {
  const position = new Map(ordered.map(({ spec }, index) => [spec.name, index]));
  const at = (name: string): number => position.get(name) ?? 0;
  const edges = ordered.map(({ dependsOn }) => dependsOn.map(at));
  const byTarget = new Map<string, Pair[]>();
  for (const pair of pairs) append(byTarget, pair.target, pair);
  const targets = [...byTarget];
  const unreached: Pair[] = [];
  for (let first = 0; first < targets.length; first += 32) {
    const group = targets.slice(first, first + 32);
    const own = new Int32Array(ordered.length);
    const inherited = new Int32Array(ordered.length);
    for (const [bit, [target]] of group.entries()) own[at(target)] = 1 << bit;
    const last = group.flatMap(([, asked]) => asked).reduce((most, { from }) => Math.max(most, at(from)), 0);
    for (let index = Math.min(...group.map(([target]) => at(target))); index <= last; index++) {
      let bits = 0;
      for (const edge of edges[index] ?? []) bits |= (own[edge] ?? 0) | (inherited[edge] ?? 0);
      inherited[index] = bits;
    }
    for (const [bit, [, asked]] of group.entries()) {
      for (const pair of asked) if (!((inherited[at(pair.from)] ?? 0) & (1 << bit))) unreached.push(pair);
    }
  }
  return unreached;
}
