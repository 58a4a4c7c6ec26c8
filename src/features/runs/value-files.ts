import { existsSync, lstatSync, type Stats, statSync } from "node:fs";
import { join } from "node:path";
import type { Environment } from "../../api/environment.js";
import { messageOf } from "../../api/errors.js";
import { LIMITS } from "../../api/limits.js";
import { cachedFiles } from "../../platform/files/cache.js";
import type { Problem } from "../../platform/files/problem.js";
import { decode, readSource, type Source } from "../../platform/files/source.js";
import { runProcessForBytes } from "../../platform/process/run.js";
import { parseDotenv } from "./dotenv.js";
import { SECRETS_SCHEMA } from "./project.js";

/** A password manager that serves the file as a pipe may first ask its user. */
const PIPE_TIMEOUT_MS = 15_000;

const openSecrets = cachedFiles<Record<string, string>>(SECRETS_SCHEMA);

/** A project's `.env` and `secrets.yaml`. */
export interface ValueFiles {
  dotenv: Environment;
  secrets: Record<string, string>;
  problems: Problem[];
}

interface Found {
  path: string;
  /** Undefined for a link that leads nowhere. */
  stats: Stats | undefined;
}

function problem(severity: Problem["severity"], file: string, message: string, hint: string): Problem {
  return { severity, file, line: 1, column: 1, message, hint };
}

function failed(message: string, hint: string): Source {
  return { text: "", fault: { offset: 0, message, hint, discreet: true } };
}

function look(path: string): Found[] {
  let exists = false;
  try {
    exists = lstatSync(path, { throwIfNoEntry: false }) !== undefined;
    return exists ? [{ path, stats: statSync(path) }] : [];
  } catch {
    // The link leads nowhere, or the folder cannot be entered.
    return exists ? [{ path, stats: undefined }] : [];
  }
}

/** The first of `names` in the first folder that has one. Whatever else has such a name gets a warning. */
function find(folders: string[], names: string[], problems: Problem[]): Found | undefined {
  let first: Found | undefined;
  for (const found of folders.flatMap((folder) => names.flatMap((name) => look(join(folder, name))))) {
    const { path, stats } = found;
    if (stats?.isDirectory()) {
      if (existsSync(join(path, "pyvenv.cfg"))) continue;
      problems.push(problem("warning", path, "This is a folder, so no values are read from it.", "Make it a file."));
    } else if (!first) {
      first = found;
    } else if (stats?.ino !== first.stats?.ino) {
      problems.push(problem("warning", path, `This file is not read, as ${first.path} comes first.`, "Merge the two."));
    }
  }
  return first;
}

function readFile({ path, stats }: Found): Source {
  if (!stats)
    return failed("This is a link to a file that cannot be reached.", "Restore that file, or remove the link.");
  const source = readSource(path);
  return source.fault ? { ...source, fault: { ...source.fault, discreet: true } } : source;
}

async function readFileOrPipe(found: Found): Promise<Source> {
  if (found.stats?.isFile() !== false) return readFile(found);
  try {
    const options = { timeoutMs: PIPE_TIMEOUT_MS, maxBytes: LIMITS.fileBytes };
    const { code, stdout, stderr } = await runProcessForBytes(["cat", found.path], options);
    return code === 0 ? decode(stdout) : failed(`This pipe cannot be read (${stderr}).`, "Check its permissions.");
  } catch (error) {
    return failed(`This named pipe gave no file: ${messageOf(error)}`, "Start or unlock the program that writes it.");
  }
}

function locate(folders: string[]): { dotenv?: Found | undefined; secrets?: Found | undefined; problems: Problem[] } {
  const problems: Problem[] = [];
  const dotenv = find(folders, [".env"], problems);
  return { dotenv, secrets: find(folders, ["secrets.yaml", "secrets.yml"], problems), problems };
}

function parse(
  { dotenv, secrets, problems }: ReturnType<typeof locate>,
  [dotenvSource, secretsSource]: Array<Source | undefined>,
  env: NodeJS.ProcessEnv,
): ValueFiles {
  const files: ValueFiles = { dotenv: {}, secrets: {}, problems };
  if (dotenv && dotenvSource?.fault) {
    problems.push(problem("error", dotenv.path, dotenvSource.fault.message, dotenvSource.fault.hint));
  } else if (dotenv && dotenvSource) {
    const parsed = parseDotenv(dotenv.path, dotenvSource.text, env);
    files.dotenv = parsed.variables;
    problems.push(...parsed.problems);
  }
  if (secrets && secretsSource) {
    const file = openSecrets(secrets.path, { source: secretsSource, confidential: true });
    files.secrets = file.data ?? {};
    problems.push(...file.problems());
  }
  return files;
}

/** `env` is for the references in `.env`. */
export async function readValueFiles(folders: string[], env: NodeJS.ProcessEnv): Promise<ValueFiles> {
  const found = locate(folders);
  return parse(
    found,
    await Promise.all([found.dotenv, found.secrets].map((each) => each && readFileOrPipe(each))),
    env,
  );
}

/** For a caller that cannot wait. A named pipe is then one of the problems. */
export function readValueFilesSync(folders: string[], env: NodeJS.ProcessEnv): ValueFiles {
  const found = locate(folders);
  const sources = [found.dotenv, found.secrets].map((each) => each && readFile(each));
  return parse(found, sources, env);
}
