import * as fs from "node:fs";
import { join } from "node:path";
import { messageOf, RigError } from "../../api/errors.js";
import { removeScratch, replaceFile, scratchPath } from "../../base/write-atomically.js";
import { mergeBlocks } from "./managed-blocks.js";
import type { Runtimes } from "./runtimes/registry.js";
import type { Occasion, RigPlan, SeatPlan } from "./spec/plan.js";

/** By file, the text of each block by its id. Text is held as latin1, which keeps any file's bytes as they are. */
export type Guidance = Map<string, Map<string, string>>;

/** A link is followed, so that AGENTS.md -> CLAUDE.md stays a link. */
function resolved(path: string): string {
  return fs.existsSync(path) ? fs.realpathSync(path) : path;
}

function targetOf(runtimes: Runtimes, rig: RigPlan, seat: SeatPlan): string | undefined {
  const file = runtimes[seat.runtime].guidanceFile;
  if (!file || seat.guidance.length === 0) return undefined;
  return resolved(join(resolved(seat.cwd), rig.managedBlocks[seat.runtime] ?? file));
}

/** The files that hold blocks of `rig`, each with none. Writing this removes them. */
export function noGuidance(runtimes: Runtimes, rig: RigPlan | undefined): Guidance {
  return new Map(
    rig?.seats.flatMap((seat) => targetOf(runtimes, rig, seat) ?? []).map((target) => [target, new Map()]),
  );
}

export function readGuidance(runtimes: Runtimes, rig: RigPlan, occasionOf: (seat: SeatPlan) => Occasion): Guidance {
  const guidance = noGuidance(runtimes, rig);
  for (const seat of rig.seats) {
    const target = targetOf(runtimes, rig, seat);
    const blocks = target && guidance.get(target);
    if (!blocks) continue;
    for (const { id, path, appliesOn } of seat.guidance) {
      if (appliesOn?.includes(occasionOf(seat)) === false || resolved(path) === target) continue;
      const text = fs.readFileSync(path, "latin1").replace(/^\xef\xbb\xbf/, "");
      // Seats that share a folder may each have their own file of one name.
      const taken = blocks.has(id) && blocks.get(id) !== text;
      blocks.set(taken ? `${seat.logicalId}:${id}` : id, text);
    }
  }
  return guidance;
}

function writing(target: string, write: () => void): void {
  try {
    // A rename would replace a read-only file without complaint.
    if (fs.existsSync(target)) fs.closeSync(fs.openSync(target, "r+"));
    write();
  } catch (error) {
    throw new RigError(
      "folder_not_writable",
      `Cannot write the rig's guidance to ${target} (${messageOf(error).split(",")[0]}).`,
      "Make the file and its folder writable, or run the seats elsewhere with `rig up --cwd FOLDER`.",
      { path: target },
    );
  }
}

/** Permission bits do not tell the whole story (mounts, quotas, access lists), so this really writes. */
export function proveWritable(guidance: Guidance): void {
  for (const target of guidance.keys()) {
    const scratch = scratchPath(target);
    try {
      writing(target, () => fs.writeFileSync(scratch, "\n"));
    } finally {
      removeScratch(scratch);
    }
  }
}

export function writeGuidance(rig: string, guidance: Guidance): void {
  for (const [target, blocks] of guidance) {
    const stat = fs.statSync(target, { throwIfNoEntry: false });
    const before = stat ? fs.readFileSync(target, "latin1") : "";
    const after = mergeBlocks(before, rig, blocks);
    if (after === before) continue;
    writing(target, () => {
      if (after === "") return fs.rmSync(target);
      replaceFile(target, (path) => {
        fs.writeFileSync(path, after, { encoding: "latin1", flush: true });
        if (stat) fs.chmodSync(path, stat.mode);
        if (stat && process.getuid?.() === 0) fs.chownSync(path, stat.uid, stat.gid);
      });
    });
  }
}

/** Gives warnings: a block that cannot be removed must not keep a rig from stopping. */
export function clearGuidance(rig: string, files: Guidance): string[] {
  return [...files].flatMap((file) => {
    try {
      writeGuidance(rig, new Map([file]));
      return [];
    } catch (error) {
      return messageOf(error);
    }
  });
}
