import { eq } from "drizzle-orm";
import type { Environment } from "../../api/environment.js";
import { RigError } from "../../api/errors.js";
import { secretsIn } from "../../base/masker.js";
import { formatProblem } from "../../platform/files/problem.js";
import type { Database } from "../../platform/store/database.js";
import { namedIn, recoverEnvironment, updateFingerprints } from "./fingerprints.js";
import { runNotFound } from "./load-run.js";
import type { Run } from "./run.js";
import { RunEnvironment, SECRET_PREFIX } from "./run-environment.js";
import { type RunHead, runs } from "./tables.js";
import { readValueFilesSync } from "./value-files.js";

const ALL = "all";

export interface OfferedValues {
  id: string;
  /** The caller's. The run keeps its own values, so this may be empty. */
  env: Environment;
  /** The variables and secrets to take anew from `env` and the project's files, or `all`. */
  updateEnv?: string[] | undefined;
  /** Text in which to look for secrets that were sealed. */
  input?: string | undefined;
}

/** The values that an update takes from. It may wait for a named pipe, so call it outside a write. */
export async function readUpdate(db: Database, offer: OfferedValues): Promise<RunEnvironment | undefined> {
  const { id, env, updateEnv } = offer;
  if (!updateEnv?.length) return undefined;
  const [run] = await db.select({ plan: runs.plan }).from(runs).where(eq(runs.id, id));
  if (!run) throw runNotFound(id);
  // A caller on another host sends no environment, and gets the node's, as at a start.
  return (
    await RunEnvironment.read(id, run.plan.folders, Object.keys(env).length > 0 ? env : process.env, [])
  ).checked();
}

function take(own: RunEnvironment, update: RunEnvironment, names: string[]): RunEnvironment {
  if (names.includes(ALL)) return own.with({ ...update.values, partial: false });
  const unset = names.find((name) => (update.value(name) ?? update.value(SECRET_PREFIX + name)) === undefined);
  if (unset !== undefined) {
    const message = `${unset} is not set in this shell, in .env or in secrets.yaml.`;
    throw new RigError("invalid_argument", message, `Set it, or use \`--update-env ${ALL}\` to go on without it.`);
  }
  const chosen = (values: Environment): Environment =>
    Object.fromEntries(Object.entries(values).filter(([name]) => names.includes(name)));
  return own.with({
    env: { ...own.env, ...chosen(update.env) },
    secrets: { ...own.secrets, ...chosen(update.secrets) },
    hidden: update.values.hidden,
  });
}

/** Says which values the caller may expect the run to take, and it does not. */
function warnOfDifferences({ id, row }: Run, kept: RunEnvironment, env: Environment): string[] {
  const files = readValueFilesSync(row.plan.folders, env);
  const offered = RunEnvironment.of(id, files, env, []);
  const inFiles = [...Object.keys(files.dotenv), ...Object.keys(files.secrets).map((name) => SECRET_PREFIX + name)];
  const differ = [...new Set([...namedIn(row.fingerprints), ...inFiles])]
    .filter((name) => ![undefined, kept.value(name)].includes(offered.value(name)))
    .map(bareName);
  const differences = `The run keeps its own value of ${differ.join(", ")}. To take the new, add \`--update-env ${differ.join(",")}\`.`;
  const lost = `The run's environment was lost, so its steps get only what is known to be its own. \`--update-env ${ALL}\` gives them this shell's.`;
  return [...(differ.length > 0 ? [differences] : []), ...(kept.values.partial ? [lost] : [])];
}

function bareName(name: string): string {
  return name.startsWith(SECRET_PREFIX) ? name.slice(SECRET_PREFIX.length) : name;
}

/** The values with which a run goes on: its own, but for those that `offer` asks to update. */
export function valuesAfterResume(
  run: Run,
  { env, updateEnv = [], input }: OfferedValues,
  update: RunEnvironment | undefined,
): { environment: RunEnvironment; fingerprints: RunHead["fingerprints"]; warnings: string[] } {
  const names = updateEnv.map(bareName);
  // An answer may hold one of the caller's secrets.
  let own = run.environment.with({ hidden: secretsIn(env) });
  if (own.values.partial) {
    const found = recoverEnvironment(run.row, [own.env, env], input);
    own = own.with({ ...found.values, env: { ...own.env, ...found.env } });
  }
  const environment = update ? take(own, update, names) : own;
  const isUpdated = (name: string): boolean => names.includes(ALL) || names.includes(bareName(name));
  return {
    environment,
    fingerprints: updateFingerprints(run.row.fingerprints, environment, isUpdated),
    warnings: environment.masker.value([
      ...(update?.problems.map(formatProblem) ?? []),
      ...warnOfDifferences(run, environment, env),
    ]),
  };
}
