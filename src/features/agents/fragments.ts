import { messageOf, RigError } from "../../api/errors.js";
import type { RuntimeResourceType, SeatPlan } from "../seats/spec/plan.js";
import { readText } from "./briefing.js";

export type Settings = Record<string, unknown>;

export function isSettings(value: unknown): value is Settings {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Date);
}

/** Maps merge key by key, and otherwise the later value wins. Lists add up if `joinLists`. */
export function mergeSettings(layers: Settings[], joinLists: boolean): Settings {
  const merged = new Map<string, unknown>();
  for (const [key, value] of layers.flatMap((layer) => Object.entries(layer))) {
    const before = merged.get(key);
    if (isSettings(before) && isSettings(value)) merged.set(key, mergeSettings([before, value], joinLists));
    else if (joinLists && Array.isArray(before) && Array.isArray(value)) merged.set(key, [...before, ...value]);
    else if (value !== undefined) merged.set(key, value);
  }
  return Object.fromEntries(merged);
}

/** The seat's fragments of one type, in layer order. */
export function readFragments(seat: SeatPlan, type: RuntimeResourceType, parse: (text: string) => unknown): Settings[] {
  const fragments = seat.runtimeResources.filter((resource) => resource.type === type);
  return fragments.map(({ path }) => {
    try {
      const settings = parse(readText(path));
      if (isSettings(settings)) return settings;
      throw new Error("it is not a map of settings");
    } catch (error) {
      const message = `${path}, a ${type} of ${seat.name}, cannot be read: ${messageOf(error).split("\n")[0]}`;
      throw new RigError("invalid_file", message, "Correct the file and try again.", { path });
    }
  });
}
