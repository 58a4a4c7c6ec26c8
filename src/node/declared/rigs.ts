import { RigError } from "../../api/errors.js";
import { findSource, type RigSource, reread } from "../../features/seats/source.js";
import type { Parts } from "../parts.js";
import type { Declaration } from "./declarations.js";

/** The rigs that the settings name and, if `restoring`, every other that was up when the host last ran. */
export function declaredRigs({ settings, spanning, seats }: Parts, restoring: boolean): Declaration[] {
  const { registry, lifecycle } = seats;
  const boot = async (source: RigSource): Promise<void> => {
    // `rig down` holds until `rig up`, whatever is declared.
    if (registry.rig(source.plan.name)?.up === false) return;
    // A host restores its own part of a rig, and leaves the others alone.
    const change = await (source.plan.part ? lifecycle : spanning).up(source, { env: process.env });
    const failed = change.seats.find(({ outcome }) => outcome === "failed");
    if (!failed) return;
    const hint = `Mend it, or give it up with \`rig down ${source.plan.name}\`.`;
    throw new RigError("seat_not_running", `${failed.sessionName} did not start: ${failed.detail}.`, hint);
  };

  const declared = (settings.rigs ?? []).map((path) => ({
    name: `the rig ${path}`,
    fulfil: () => boot(findSource(registry, path, "/")),
  }));
  // A rig that is both is booted twice, in turn, and the second time finds it running.
  const restored = registry
    .allRigs()
    .filter(({ name, up }) => restoring && up && registry.seatsOf(name).some(({ status }) => status !== "running"))
    .map(({ name }) => ({
      name: `the rig ${name}`,
      fulfil: async (): Promise<void> => {
        const record = registry.rig(name);
        if (record?.up) await boot(reread(record));
      },
    }));
  return [...declared, ...restored];
}
