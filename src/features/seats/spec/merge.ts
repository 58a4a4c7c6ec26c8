import { milliseconds } from "../../../api/client/duration.js";
import { LIMITS } from "../../../api/limits.js";
import { OPERATOR } from "../../../api/names.js";
import type { DataFile } from "../../../platform/files/data-file.js";
import { filled, record, text } from "../../../platform/files/schema.js";
import { checkDestination } from "./destination.js";
import type { Member } from "./members.js";
import type { SeatPlan, WorktreeOptions } from "./plan.js";
import type { RigSpec } from "./rig-schema.js";

const USUAL_TIMEOUT = "30m";

/** A misspelt key that is only warned of would let changes land unchecked. */
export const MERGE = {
  ...record(
    'The merge queue, such as `{ into: main, check: "npm test" }`.',
    {
      into: text("The branch that changes land on, such as `main`; or `HEAD` for the one that is checked out.", {
        pattern: String.raw`^(?![-./]|refs/|@$)(?!.*(\.\.|//|/\.|@\{|\.lock(/|$)|[./]$))[^\u0000- \u007f~^:?*[\\]+$`,
        maxLength: LIMITS.nameLength,
      }),
      check: filled("A shell command that must succeed on the merged result, such as `npm test`."),
      timeout: text("How long the check may take: a whole number and one of s, m or h, such as 10m.", {
        pattern: "^([1-9][0-9]{0,3}[sm]|[1-9][0-9]?h)$",
        default: USUAL_TIMEOUT,
      }),
      approve: filled("Who must approve each change: a seat, a pool or `human@host`."),
      push: filled("The git remote that gets the branch after each landing, such as `origin`.", { pattern: "^[^-]" }),
    },
    ["into"],
  ),
  additionalProperties: false,
};

export interface MergePlan {
  into: string;
  check?: string | undefined;
  timeoutMs: number;
  approve?: string | undefined;
  push?: string | undefined;
  /** In the repository that changes land in. */
  folder: string;
  /** What the seats' worktrees are made ready with, and so the queue's own. */
  worktree: WorktreeOptions;
}

export function planMerge(
  file: DataFile<RigSpec>,
  rig: RigSpec,
  members: Member[],
  seats: SeatPlan[],
  cwd?: string,
): MergePlan | undefined {
  if (!rig.merge) return undefined;
  const { into, check, timeout = USUAL_TIMEOUT, approve, push } = rig.merge;
  if (approve !== undefined && approve !== OPERATOR)
    checkDestination({ file, at: ["merge", "approve"] }, approve, rig, members);
  const folder = (seats.find((seat) => seat.worktree) ?? seats[0])?.cwd ?? cwd ?? file.resolve(".");
  const [worktree = {}] = seats.flatMap((seat) =>
    seat.cwd === folder && typeof seat.worktree === "object" ? seat.worktree : [],
  );
  return { into, check, timeoutMs: milliseconds(timeout, "duration"), approve, push, folder, worktree };
}
