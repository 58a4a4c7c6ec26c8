import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { RigError } from "../../api/errors.js";
import type { RigChange } from "../../api/gen/rigmesh/v1/seats.js";
import { nameSome } from "../../base/name-some.js";
import { formatProblem } from "../../platform/files/problem.js";
import { Git } from "../../platform/git/git.js";
import { locateProgram } from "../../platform/process/find-program.js";
import type { Layout } from "../layouts/layout.js";
import type { RigSource } from "../seats/source.js";
import type { SeatPlan } from "../seats/spec/plan.js";
import { isCloned } from "./clone.js";
import type { Dependencies } from "./dependencies.js";
import { lacksLogin } from "./logins.js";
import { mapFiles, type Pack, VALUE_FILES } from "./pack.js";
import { inside, RigFolder, writeFiles } from "./rig-folder.js";

export interface Trial {
  layout: Layout;
  pack: Pack;
  arriving: string[];
  env: NodeJS.ProcessEnv;
  /** An arriving agent that has no login here is refused. */
  needsLogin: boolean;
}

/** Throws what this host lacks for its part of a rig, or says what `rig up` would do here. It changes nothing. */
export async function checkPart(parts: Dependencies, trial: Trial): Promise<RigChange> {
  const { layout, pack, arriving } = trial;
  const { self } = parts.seats.layouts;
  const names = [...layout.seatsOn(self).map(({ name }) => name), ...arriving];
  const isHome = layout.home === self || arriving.includes(layout.name);
  const unknown = arriving.find((name) => name !== layout.name && !pack.plan.seats.some((seat) => seat.name === name));
  if (unknown)
    throw new RigError(
      "unknown_destination_seat",
      `${pack.plan.file} no longer has ${unknown}.`,
      "Run `rig up` first.",
    );
  const own = ({ plan, cwd }: Pick<RigSource, "plan" | "cwd">): RigSource => {
    const seats = plan.seats.filter(({ name }) => names.includes(name));
    return { plan: { ...plan, seats, jobs: isHome ? plan.jobs : undefined }, cwd, warnings: [] };
  };
  if (layout.origin === self) return dryRun(parts, own(pack), trial);

  const homeless = own(pack).plan.seats.find(
    ({ cwd, ownFolder, worktree }) => worktree && !ownFolder && !pack.folders[cwd],
  );
  if (homeless) {
    const message = `${homeless.name} has a \`worktree\`, but ${homeless.cwd} is not in a git repository with a commit.`;
    throw new RigError("invalid_argument", message, "Make a first commit there, or drop `worktree`.");
  }
  const folder = new RigFolder(parts.home, layout.name);
  const clones = folder.repositoriesFor(pack, names, isHome);
  if (clones.length > 0 && !locateProgram("git", "/", process.env.PATH ?? ""))
    throw new RigError("program_not_found", "git is not installed, so the repository cannot be cloned.", "Install it.");
  const scratch = mkdtempSync(join(tmpdir(), "rigmesh-check-"));
  const source = own(folder.localize(pack, clones, scratch));
  const beside = dirname(source.plan.file);
  try {
    writeFiles(scratch, [...pack.files, ...pack.inPlace]);
    const { jobs } = mapFiles(
      pack.plan,
      (path) => inside(scratch, path),
      (path) => inside(scratch, path),
    );
    const isRunning = (name: string): boolean => parts.seats.registry.seat(name)?.status === "running";
    const seats = source.plan.seats.map((seat) =>
      seat.ownFolder || isRunning(seat.name) ? seat : standIn(seat, scratch),
    );
    const plan = { ...source.plan, seats, jobs: source.plan.jobs && jobs };
    const change = await dryRun(parts, { ...source, plan }, trial);
    const lacks = pack.valueFiles.filter((name) => !existsSync(join(beside, name)));
    if (lacks.length > 0)
      change.warnings.push(`It has no ${lacks.join(" or ")}, and yours never travels. Its own goes in ${beside}.`);
    const bare = own(pack).plan.seats.filter(({ cwd, ownFolder }) => !ownFolder && !pack.folders[cwd]);
    for (const cwd of new Set(bare.map((seat) => seat.cwd)))
      change.warnings.push(
        `${cwd} is in no git repository, so its seats get a folder with only the scripts that they name.`,
      );
    const [clone] = clones.map((each) => folder.cloneOf(each));
    if (clone)
      change.warnings.push(
        ...(await gitLacks(isCloned(clone) ? clone : scratch, isHome ? plan.merge?.push : undefined, clone)),
      );
    return change;
  } catch (thrown) {
    const { code, message, hint, fields } = RigError.from(thrown);
    const aboutValues = VALUE_FILES.some((name) => `${message} ${hint}`.includes(name));
    throw new RigError(
      code,
      message,
      aboutValues ? `${hint} There, .env and secrets.yaml go in ${beside}.` : hint,
      fields,
    );
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** The seat as far as it can be judged before its folder has arrived, and any program in that. */
function standIn(seat: SeatPlan, folder: string): SeatPlan {
  const isInFolder = /^[^/].*\//.test(seat.command?.[0] ?? "");
  return { ...seat, cwd: folder, worktree: false, command: isInFolder ? [process.execPath] : seat.command };
}

async function dryRun({ seats, jobs, work }: Dependencies, source: RigSource, trial: Trial): Promise<RigChange> {
  const { layout, env, arriving, needsLogin } = trial;
  const { lifecycle, layouts, registry } = seats;
  source.warnings.push(...(await jobs.check(source, env, "error")).map(formatProblem));
  const change = await lifecycle.up(source, { env, work, plan: true, fresh: layout.stored.intent.fresh });
  const signedOut = (
    which: (name: string) => boolean,
    envOf: (name: string) => NodeJS.ProcessEnv,
  ): string | undefined => {
    const found = source.plan.seats.filter((seat) => which(seat.name) && lacksLogin(seat, envOf(seat.name)));
    const names = found.map(({ name, runtime }) => `${name} (${runtime})`);
    return names.length > 0 ? `No login was found for ${nameSome(names)}, and yours never travels.` : undefined;
  };
  const advice = "Sign the agent in there, or start that host's node with its key.";
  const refusal =
    needsLogin &&
    signedOut(
      (name) => arriving.includes(name),
      (name) => lifecycle.lastEnvironment(name),
    );
  if (refusal)
    throw new RigError("confirmation_required", refusal, `${advice} If it signs in some other way, add --yes.`);
  const warning =
    layout.origin !== layouts.self &&
    signedOut(
      (name) => registry.seat(name)?.status !== "running",
      () => env,
    );
  if (warning) change.warnings.push(`${warning} ${advice}`);
  return change;
}

/** A clone has neither the name that commits are made under nor the remotes, whose addresses may hold a login. */
async function gitLacks(folder: string, remote: string | undefined, clone: string): Promise<string[]> {
  const git = new Git(folder, process.env);
  const [author, url] = await Promise.all([
    git.ask("var", "GIT_AUTHOR_IDENT"),
    remote && git.ask("remote", "get-url", remote),
  ]);
  return [
    author ? [] : "git has no user.name and user.email, so seats cannot commit. Set them with `git config --global`.",
    !remote || url ? [] : `The merge queue cannot push until you run \`git remote add ${remote} URL\` in ${clone}.`,
  ].flat();
}
