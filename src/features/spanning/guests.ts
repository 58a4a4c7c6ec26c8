// Giving a rig to a host that a seat is about to move to.
import type { RigChange } from "../../api/gen/rigmesh/v1/seats.js";
import { introduce } from "../hosts/introductions.js";
import { Layout } from "../layouts/layout.js";
import { teamOf } from "../seats/part.js";
import { rereadFile } from "../seats/source.js";
import { checkRepositories, draftLayout } from "./draft.js";
import { checkOn, onHost } from "./other-hosts.js";
import { type SealedPack, sealPack } from "./pack.js";
import { RigFolder } from "./rig-folder.js";
import type { Spanning } from "./spanning.js";

export interface Visit {
  rig: string;
  /** Seats, and the rig's name for its home. */
  arriving: string[];
  host: string;
  /** Lets a committed file of secrets go with the repository, and an agent go where no login is found. */
  yes: boolean;
}

/** Throws what the host lacks to take what is arriving. It changes nothing. */
export async function checkTarget(spanning: Spanning, visit: Visit): Promise<void> {
  const { layout, sealed } = await layoutForMove(spanning, visit);
  await checkGuest(spanning, layout, sealed, visit);
}

/** Resolves once the host has the rig's layout, and the files and clones for what is arriving, and knows its other hosts. */
export async function extendTo(spanning: Spanning, visit: Visit): Promise<void> {
  const { rig, arriving, host } = visit;
  const { mesh, home, seats } = spanning.parts;
  const layout = await spanning.changes.run(rig, async () => {
    const before = seats.layouts.get(rig);
    const { layout, sealed } = await layoutForMove(spanning, visit);
    await checkGuest(spanning, layout, sealed, visit);
    if (before?.workingHosts.includes(host)) return before;
    const others = layout.workingHosts.filter((each) => each !== spanning.self && each !== host);
    if (host !== spanning.self) {
      const introductions = [introduce(mesh, host, others), ...others.map((each) => introduce(mesh, each, [host]))];
      // Those of a host that the rig has been on were made then, and may not be ours to make.
      await (before?.hosts.includes(host) ? Promise.allSettled(introductions) : Promise.all(introductions));
    }
    if (!sealed) return spanning.publish(layout.stored);
    return spanning.packs.offering(rig, sealed, [], async () => {
      await spanning.packs.keep(rig, sealed);
      // Its seats are as they should be, so the new layout starts none.
      const folder = new RigFolder(home, rig);
      folder.writePart(sealed.pack);
      folder.advance({ id: layout.stored.id, intent: layout.stored.intent.version, pack: sealed.sha256 });
      return spanning.publish(layout.stored);
    });
  });
  await spanning.applyOn(host, layout, arriving).catch((error) => Promise.reject(onHost(host, error)));
}

/** The rig's layout with `host` as a guest. A rig that is on this host alone gets its first. */
async function layoutForMove(
  spanning: Spanning,
  { rig, host, yes }: Visit,
): Promise<{ layout: Layout; sealed?: SealedPack }> {
  const { layouts, registry } = spanning.parts.seats;
  const withGuest = ({ stored, hosts }: Layout): Layout =>
    new Layout({ ...stored, guests: hosts.includes(host) ? stored.guests : [...stored.guests, host] });
  const known = layouts.get(rig);
  if (known) return { layout: withGuest(known) };
  const record = registry.requireRig(rig);
  const sealed = await sealPack(rereadFile(record), spanning.self);
  await checkRepositories(sealed.pack, yes);
  const placement = { home: spanning.self, seats: teamOf(record.plan, undefined, spanning.self) };
  const intent = { state: record.up ? "up" : "down", fresh: false } as const;
  return { layout: withGuest(draftLayout(spanning.parts, undefined, sealed, placement, intent)), sealed };
}

async function checkGuest(
  spanning: Spanning,
  layout: Layout,
  sealed: SealedPack | undefined,
  { arriving, host, yes }: Visit,
): Promise<void> {
  const { mesh, seats } = spanning.parts;
  const sha256 = layout.stored.roster.pack;
  const bytes = sealed?.bytes ?? spanning.packs.local(layout.name, sha256);
  const strangers = seats.layouts.get(layout.name)?.hosts.includes(host) ? [] : layout.workingHosts;
  const check = (): Promise<RigChange> =>
    host === spanning.self
      ? spanning.checkHere({ layout, arriving, needsLogin: !yes, env: process.env })
      : checkOn(mesh, host, { layout: layout.stored, arriving, needsLogin: !yes }, strangers);
  await (bytes ? spanning.packs.offering(layout.name, { sha256, bytes }, [host], check) : check()).catch((error) =>
    Promise.reject(onHost(host, error)),
  );
}
