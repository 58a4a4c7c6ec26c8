import { RigError } from "../../../api/errors.js";
import { Git } from "../../../platform/git/git.js";
import { findCheckout } from "../../../platform/git/worktree.js";
import type { MergePlan } from "../spec/merge.js";

export function missingBranch(into: string, folder: string): RigError {
  const hint = "Create it, or correct `into` in the rig's file and run `rig up` again.";
  return new RigError("branch_not_found", `There is no branch ${into} in ${folder}.`, hint);
}

/** Refuses a merge queue on which nothing could land. `HEAD` names a branch only when a change is submitted. */
export async function checkMergeBranch({ into, folder }: MergePlan, env: NodeJS.ProcessEnv): Promise<void> {
  const git = new Git(folder, env);
  const [checkout, tip] = await Promise.all([findCheckout(git), into === "HEAD" || git.commit(`refs/heads/${into}`)]);
  if (!checkout) {
    const hint = "Make a first commit there, choose another folder with --cwd, or drop `merge`.";
    throw new RigError("not_a_repository", `The rig has a \`merge\`, but ${folder} is not in a git repository.`, hint);
  }
  if (!tip) throw missingBranch(into, checkout.top);
}
