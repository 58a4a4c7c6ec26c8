import { existsSync, mkdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { parse } from "smol-toml";
import { Git } from "../../../platform/git/git.js";
import { findCheckout, realPath } from "../../../platform/git/worktree.js";
import type { LaunchRequest } from "../../seats/runtimes/runtime.js";
import { readText } from "../briefing.js";
import { isSettings, mergeSettings, type Settings } from "../fragments.js";
import { codexHome } from "./folders.js";

/** What a commit or a fetch writes in the repository. Not its hooks or config, by which a command could leave the sandbox. */
const SHARED_FOLDERS = ["objects", "refs", "logs", "reftable", "lfs", "rr-cache"];

/** Codex itself reports a file that it cannot read. */
function configIn(folder: string): Settings {
  try {
    return parse(readText(join(folder, "config.toml")));
  } catch {
    return {};
  }
}

function valueAt(settings: unknown, ...keys: string[]): unknown {
  return keys.reduce((value, key) => (isSettings(value) ? value[key] : undefined), settings);
}

/**
 * What `config` needs in a worktree, whose git folders lie outside the sandbox, and which Codex, behind its app server,
 * does not take for a part of its repository.
 */
export async function worktreeConfig({ seat, env }: LaunchRequest, config: Settings): Promise<Settings> {
  const checkout = seat.repository && (await findCheckout(new Git(seat.cwd, env)));
  if (!checkout || !seat.repository) return {};
  const { top, gitDir, commonDir } = checkout;
  const user = configIn(codexHome(env));
  const source = await findCheckout(new Git(seat.repository, env));
  const main = basename(commonDir) === ".git" ? dirname(commonDir) : commonDir;
  // The nearest entry decides, so a folder that the user distrusts stays so.
  const folders = [seat.cwd, top, seat.repository, source?.top ?? [], main]
    .flat()
    .flatMap((path) => [path, realPath(path)]);
  const known = mergeSettings([user, config], false);
  const trust_level = folders.map((path) => valueAt(known, "projects", path, "trust_level")).find(Boolean);
  const projects = Object.fromEntries([top, seat.cwd, realPath(seat.cwd)].map((path) => [path, { trust_level }]));

  // A list on the command line replaces the user's own.
  const layers = [user, trust_level === "trusted" ? configIn(join(top, ".codex")) : {}, config];
  const own = valueAt(mergeSettings(layers, false), "sandbox_workspace_write", "writable_roots");
  mkdirSync(join(commonDir, "logs"), { recursive: true });
  const shared = SHARED_FOLDERS.map((name) => join(commonDir, name)).filter(existsSync);
  const writable_roots = [...(Array.isArray(own) ? own : []), top, gitDir, ...shared];
  return { sandbox_workspace_write: { writable_roots }, ...(trust_level !== undefined && { projects }) };
}
