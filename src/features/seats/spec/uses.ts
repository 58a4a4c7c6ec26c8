import { basename, dirname, join } from "node:path";
import { didYouMean } from "../../../base/nearest.js";
import { type Agent, SHARED_POOL } from "./agent-files.js";
import { type ProfileSpec, RESOURCE_KINDS, type ResourceKind, type ResourceSpec } from "./agent-schema.js";
import { emptyLayer, type Layer, SKILL_FILE } from "./layers.js";
import { obstacle, type Place, present, within } from "./place.js";
import { RUNTIME_RESOURCE_TYPES } from "./plan.js";

interface Declared {
  owner: Agent;
  spec: ResourceSpec;
  place: Place;
}

/** The resources that a profile's `uses` names. `skillsFolder` is the last place to look for a skill. */
export function usesLayer(agent: Agent, profile: Place, uses: ProfileSpec["uses"], skillsFolder: string): Layer {
  const layer = emptyLayer();
  for (const kind of RESOURCE_KINDS) {
    const declared = declaredFor(agent, kind);
    for (const [index, name] of (uses?.[kind] ?? []).entries()) {
      const place = within(profile, "uses", kind, index);
      const [found, rival] = matches(agent, declared, name);
      if (found && rival) {
        const [one, other] = [found.owner.spec.name, rival.owner.spec.name];
        const message = `Both of the imports "${one}" and "${other}" define "${found.spec.id}".`;
        agent.file.error(place.at, message, `Give them different names, and write "${one}:${found.spec.id}".`);
      } else if (found) {
        addResource(layer, kind, found);
      } else if (kind === "skills" && !obstacle(join(skillsFolder, name, SKILL_FILE), "file")) {
        layer.skills.push({ id: name, path: join(skillsFolder, name) });
      } else {
        reportUnknown(agent, place, kind, name, declared);
      }
    }
  }
  return layer;
}

function declaredFor(agent: Agent, kind: ResourceKind): Declared[] {
  // A set's iterator visits what is added on the way: imports of imports, each once.
  const owners = new Set([agent]);
  for (const owner of owners) for (const imported of owner.imports) owners.add(imported);
  return [...owners].flatMap((owner) =>
    (owner.spec.resources?.[kind] ?? []).map((spec, index) => ({
      owner,
      spec,
      place: { file: owner.file, at: ["resources", kind, index] },
    })),
  );
}

/** At most one from each agent. The agent's own hides those of its imports. */
function matches(agent: Agent, declared: Declared[], name: string): Declared[] {
  const named = declared.filter(({ owner, spec }) => name === spec.id || name === `${owner.spec.name}:${spec.id}`);
  const own = named.find(({ owner }) => owner === agent);
  return own ? [own] : [...new Map(named.map((each) => [each.owner, each])).values()];
}

function reportUnknown(agent: Agent, { at }: Place, kind: ResourceKind, name: string, declared: Declared[]): void {
  // The import's own error or warning has said it already.
  if (agent.incomplete || (agent.lacksShared && name.startsWith(`${SHARED_POOL}:`))) return;
  const message = `"${name}" is not among the ${kind} of this agent or its imports.`;
  if (agent.lacksShared && !name.includes(":")) {
    agent.file.warn(at, message, `It may be in the missing "${SHARED_POOL}" pool. Seats start without it.`);
    return;
  }
  const known = declared.map(({ owner, spec }) => (name.includes(":") ? `${owner.spec.name}:${spec.id}` : spec.id));
  agent.file.error(at, message, didYouMean(name, known));
}

function addResource(layer: Layer, kind: ResourceKind, { spec, place }: Declared): void {
  const { id, runtime = "" } = spec;
  const [written, where] =
    "path" in spec ? [spec.path, within(place, "path")] : [spec.source.path, within(place, "source", "path")];
  if (written.startsWith("openrig-home:")) {
    const hint = "Seats start without it. To use it, give the path of a copy.";
    place.file.warn(where.at, `"${id}" is part of an OpenRig install.`, hint);
    return;
  }
  const path = place.file.resolve(written);
  if (kind === "skills") {
    const folder = basename(path) === SKILL_FILE ? dirname(path) : path;
    if (present(where, join(folder, SKILL_FILE), "file")) layer.skills.push({ id, path: folder });
  } else if (kind === "runtime_resources") {
    const type = RUNTIME_RESOURCE_TYPES.find((known) => known === spec.type);
    if (!type) {
      const hint = didYouMean(spec.type ?? "", RUNTIME_RESOURCE_TYPES);
      place.file.warn([...place.at, "type"], `"${id}" has an unknown type, so seats start without it.`, hint);
    } else if (present(where, path, "file")) {
      layer.runtimeResources.push({ id, path, type, runtime });
    }
  } else if (present(where, path, kind === "plugins" ? "folder" : "file")) {
    layer[kind].push({ id, path });
  }
}
