// The worktrees that seats have left on this host. They stay for a move back, until their seat is no longer in the rig.
import { withScratchIndex } from "../../platform/git/scratch-index.js";
import type { Layout } from "../layouts/layout.js";
import { readPart } from "../seats/source.js";
import type { SeatPlan } from "../seats/spec/plan.js";
import { SeatWorktree } from "../seats/worktrees/seat-worktree.js";
import { RigFolder } from "../spanning/rig-folder.js";
import type { Context } from "./dependencies.js";
import { readLineage } from "./folders/lineage.js";
import { folderOf } from "./folders/open.js";
import { takeSnapshot } from "./folders/snapshot.js";

/** The changes that did not go with the seat. Nothing if the worktree has been changed since. */
async function unsentIn(context: Context, plan: SeatPlan): Promise<string[] | undefined> {
  const folder = await folderOf(context, plan);
  const [given] = folder ? await readLineage(folder) : [];
  if (!folder || !given) return undefined;
  const { commit, left } = await withScratchIndex(folder, (index) => takeSnapshot(folder, index));
  const contents = (of: string): Promise<string> =>
    folder.git.run("rev-parse", `${of}^{tree}`, `${of}~1^{tree}`, `${of}~2`);
  return (await contents(commit)) === (await contents(given)) ? left : undefined;
}

/** Removes those whose work all exists elsewhere, and gives a sentence for each that stays. */
export async function clearLeftBehind(context: Context, layout: Layout): Promise<string[]> {
  const { home, seats, mesh, moves } = context;
  const isLive = seats.layouts.get(layout.name) !== undefined;
  const removed = await mesh.membership.removed();
  const notes: string[] = [];
  for (const plan of readPart(new RigFolder(home, layout.name).part)?.plan.seats ?? []) {
    const { name } = plan;
    if (seats.registry.seat(name) || (isLive && layout.hostOf(name)) || !new SeatWorktree(home, plan).hasFiles)
      continue;
    const holder = layout.moveOf(name)?.host ?? mesh.self.id;
    const isUnconfirmed = moves.underWay().some(({ names }) => names.includes(name));
    const hasArrived = holder !== mesh.self.id && !removed.includes(holder) && !isUnconfirmed;
    // A folder that cannot be read, as in a rebase, is judged as any other, and the reason is then named.
    const unsent = hasArrived ? await unsentIn(context, plan).catch(() => undefined) : undefined;
    notes.push(...(await seats.worktrees.remove(plan, plan.cwd, unsent)));
  }
  return notes;
}
