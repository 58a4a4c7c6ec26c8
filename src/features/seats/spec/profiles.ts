import { didYouMean } from "../../../base/nearest.js";
import type { Agent, AgentFiles } from "./agent-files.js";
import type { Preferences } from "./common-schema.js";
import { type Layer, startupLayer } from "./layers.js";
import { type Place, within } from "./place.js";
import type { RestorePolicy } from "./plan.js";
import type { MemberSpec } from "./rig-schema.js";
import { usesLayer } from "./uses.js";

/** What a member inherits from its agent file and profile. */
export interface Inherited extends Preferences {
  restorePolicy?: RestorePolicy;
  layers: Layer[];
}

/** Names that ask for no profile in particular, and so are fine where there is none. */
const NO_PROFILE = ["default", "none"];

/** Resolves each profile once, however many members share it. */
export class Profiles {
  private readonly resolved = new Map<string, Inherited>();

  constructor(
    private readonly agents: AgentFiles,
    private readonly skillsFolder: string,
  ) {}

  /** Nothing if that cannot be told, in which case an error has been reported. */
  inheritedBy(member: MemberSpec, place: Place): Inherited | undefined {
    const { agent_ref: ref, profile } = member;
    if (ref === "builtin:terminal") return { runtime: "terminal", layers: [] };
    if (ref === undefined) {
      if (profile === undefined || NO_PROFILE.includes(profile)) return { layers: [] };
      const hint = "Add `agent_ref`, or remove `profile`.";
      place.file.error([...place.at, "agent_ref"], `There is no agent to take the profile "${profile}" from.`, hint);
      return undefined;
    }
    const agent = this.agents.load(within(place, "agent_ref"), ref);
    const name = agent && chooseProfile(agent, profile, within(place, "profile"));
    if (!agent || name === undefined) return undefined;
    const key = `${agent.file.path}\0${name}`;
    const inherited = this.resolved.get(key) ?? this.resolve(agent, name);
    this.resolved.set(key, inherited);
    // The runtime may be in the part of the file that could not be read.
    return agent.incomplete && !inherited.runtime ? undefined : inherited;
  }

  private resolve(agent: Agent, name: string): Inherited {
    const { file, spec } = agent;
    const profile = spec.profiles?.[name];
    const place = { file, at: ["profiles", name] };
    const { runtime, model, effort } = { ...spec.defaults, ...profile?.preferences };
    return {
      runtime,
      model,
      effort,
      restorePolicy: profile?.lifecycle?.restore_policy ?? spec.defaults?.lifecycle?.restore_policy,
      layers: [
        startupLayer({ file, at: [] }, spec.startup),
        usesLayer(agent, place, profile?.uses, this.skillsFolder),
        startupLayer(place, profile?.startup),
      ],
    };
  }
}

function chooseProfile(
  { spec, incomplete }: Agent,
  asked: string | undefined,
  { file, at }: Place,
): string | undefined {
  const names = Object.keys(spec.profiles ?? {});
  const name = asked ?? (names.length === 1 ? names[0] : undefined) ?? "default";
  if (names.includes(name) || name === "none" || (name === "default" && names.length === 0)) return name;
  if (!incomplete) file.error(at, `The agent "${spec.name}" has no profile "${name}".`, didYouMean(name, names));
  return undefined;
}
