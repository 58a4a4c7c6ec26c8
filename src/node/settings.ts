import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { NODE_SECRETS } from "../api/environment.js";
import { attempt, messageOf, oneOf, RigError } from "../api/errors.js";
import { settingsFile } from "../api/home.js";
import { sha256 } from "../base/secrets.js";
import { writeAtomically } from "../base/write-atomically.js";
import { normalizeUrl } from "../features/hosts/dial.js";
import { pairingKeyFrom } from "../features/hosts/pairing-key.js";
import { isWeakToken } from "../features/hosts/token-strength.js";
import { readSecret } from "./secret-file.js";

export interface DeclaredPeer {
  url: string;
  /** Without it, the peer is taken to share this host's token. */
  tokenFile?: string | undefined;
}

/** What the node runs with. It is kept in the home, so that the next start needs none of it repeated. */
export interface Settings {
  host: string;
  port: number;
  /** An invite made the node serve peers on every interface, although `host` is loopback. */
  openToPeers?: true | undefined;
  databaseUrl?: string | undefined;
  pairingKey?: string | undefined;
  /** The token behind `pairingKey` is too easy to guess for a new pairing. */
  weakToken?: true | undefined;
  /** Where the token behind `pairingKey` was read from, if that was a file. */
  tokenFile?: string | undefined;
  metricsTokenHash?: string | undefined;
  logLevel: string;
  sendsPerMinute: number;
  chainLength: number;
  retentionDays: number;
  /** How long the archive keeps a row. Without it, for ever. */
  archiveDays?: number | undefined;
  peers?: DeclaredPeer[] | undefined;
  /** The addresses of declared peers that `rig host rm` has removed. */
  removedPeers?: string[] | undefined;
  /** Rig files, or folders with one. */
  rigs?: string[] | undefined;
  /** The identity that this home last ran as. */
  selfHostId?: string | undefined;
}

const DEFAULTS: Settings = {
  host: "127.0.0.1",
  port: 7433,
  logLevel: "info",
  sendsPerMinute: 30,
  chainLength: 40,
  retentionDays: 30,
};

export function savedSettings(home: string): Settings | undefined {
  const file = settingsFile(home);
  if (!existsSync(file)) return undefined;
  try {
    return { ...DEFAULTS, ...JSON.parse(new TextDecoder().decode(readFileSync(file))) };
  } catch (error) {
    throw new RigError(
      "invalid_file",
      `${file} cannot be read (${messageOf(error)}).`,
      "Mend it, or delete it and run `rig daemon start` with this host's OPENRIG_* variables set.",
    );
  }
}

export function saveSettings(home: string, settings: Settings): void {
  // A start that changes nothing must work on a full disk.
  if (sameSettings(savedSettings(home), { ...DEFAULTS, ...settings })) return;
  writeAtomically(settingsFile(home), `${JSON.stringify(settings, null, 2)}\n`);
}

/** As they would be saved: a setting that is undefined is one that is absent. */
function sameSettings(a: Settings | undefined, b: Settings): boolean {
  return isDeepStrictEqual(JSON.parse(JSON.stringify(a ?? null)), JSON.parse(JSON.stringify(b)));
}

interface Variable {
  name: string;
  apply(settings: Settings, env: NodeJS.ProcessEnv): Promise<void>;
}

/** The node runs in its home, so a relative path is taken from the folder of the command that started it. */
function pathFrom(path: string, env: NodeJS.ProcessEnv): string {
  return resolve(
    env.PWD ?? "",
    path.trim().replace(/^~(?=\/)/, () => homedir()),
  );
}

/** A secret may be given as `NAME_FILE` in place of `NAME`. */
function secretFile(name: string, env: NodeJS.ProcessEnv): string | undefined {
  const path = NODE_SECRETS.includes(`${name}_FILE`) && env[`${name}_FILE`]?.trim();
  if (!path) return undefined;
  if (!env[name]?.trim()) return pathFrom(path, env);
  throw new RigError("invalid_argument", `Both ${name} and ${name}_FILE are set.`, "Unset one of them.");
}

function variable<K extends keyof Settings>(
  name: string,
  key: K,
  parse: (text: string, name: string, env: NodeJS.ProcessEnv) => Settings[K] | Promise<Settings[K]>,
): Variable {
  return {
    name,
    apply: async (settings, env) => {
      const file = secretFile(name, env);
      const text = file ? readSecret(file) : env[name]?.trim();
      if (text !== undefined) settings[key] = text === "" ? DEFAULTS[key] : await parse(text, name, env);
    },
  };
}

const VARIABLES = [
  variable("OPENRIG_HOST", "host", String),
  variable("OPENRIG_PORT", "port", wholeNumber(0, 65535)),
  variable("OPENRIG_OPEN_TO_PEERS", "openToPeers", (text, name) => wholeNumber(0, 1)(text, name) === 1 || undefined),
  variable("OPENRIG_DATABASE_URL", "databaseUrl", String),
  variable("OPENRIG_AUTH_BEARER_TOKEN", "pairingKey", pairingKeyFrom),
  variable("OPENRIG_AUTH_BEARER_TOKEN", "weakToken", (text) => isWeakToken(text) || undefined),
  variable("OPENRIG_AUTH_BEARER_TOKEN", "tokenFile", (_text, name, env) => secretFile(name, env)),
  variable("OPENRIG_METRICS_TOKEN", "metricsTokenHash", sha256),
  variable("OPENRIG_LOG_LEVEL", "logLevel", (text) =>
    oneOf("log level", text.toLowerCase(), ["debug", "info", "warn", "error"]),
  ),
  variable("OPENRIG_LOOP_SENDS_PER_MINUTE", "sendsPerMinute", wholeNumber(1, 1e9)),
  variable("OPENRIG_LOOP_CHAIN_LENGTH", "chainLength", wholeNumber(1, 1e9)),
  variable("OPENRIG_RETENTION_DAYS", "retentionDays", wholeNumber(0, 36500)),
  variable("OPENRIG_ARCHIVE_DAYS", "archiveDays", wholeNumber(0, 36500)),
  variable("OPENRIG_PEERS", "peers", (text, _name, env) =>
    entries(text).map((entry, index) => peerFrom(entry, index, env)),
  ),
  variable("OPENRIG_RIGS", "rigs", (text, _name, env) => entries(text).map((path) => pathFrom(path, env))),
];

/** A variable that is set replaces its saved setting; one that is set but empty puts it back to the default. */
export async function applyEnvironment(saved: Settings | undefined, env: NodeJS.ProcessEnv): Promise<Settings> {
  const settings = { ...DEFAULTS, ...saved };
  for (const { apply } of VARIABLES) await apply(settings, env);
  settings.removedPeers &&= settings.removedPeers.filter((url) => settings.peers?.some((peer) => peer.url === url));
  // Port 0 asks for any free port. Peers know the one that was taken then, so it is kept.
  settings.port ||= saved?.port ?? 0;
  return settings;
}

/** The names of the variables in `env` that disagree with `running`. */
export async function changedBy(env: NodeJS.ProcessEnv, running: Settings): Promise<string[]> {
  const changed: string[] = [];
  for (const name of new Set(VARIABLES.map((known) => known.name))) {
    const file = `${name}_FILE`;
    const applied = await applyEnvironment(running, { [name]: env[name], [file]: env[file], PWD: env.PWD });
    // The same token is no change, wherever it was read from.
    if (!sameSettings({ ...applied, tokenFile: running.tokenFile }, { ...DEFAULTS, ...running })) changed.push(name);
  }
  return changed;
}

/** A list has commas or line ends between its entries; a space may be part of a path. */
function entries(text: string): string[] {
  return [...new Set(text.split(/[,\n]/).flatMap((entry) => entry.trim() || []))];
}

function peerFrom(entry: string, index: number, env: NodeJS.ProcessEnv): DeclaredPeer {
  const [address = "", path] = entry.split(/=(.*)/);
  const url = attempt(() => normalizeUrl(address));
  // A token typed in place of its file must be neither saved nor repeated.
  if (typeof url === "string" && path?.includes("/") !== false) return { url, tokenFile: path && pathFrom(path, env) };
  throw new RigError(
    "invalid_argument",
    `Entry ${index + 1} of OPENRIG_PEERS is not a host's address, with or without the path of a token file.`,
    "Write each as http://HOST:7433 or http://HOST:7433=/path/to/token, with commas between them.",
  );
}

function wholeNumber(least: number, most: number): (text: string, name: string) => number {
  return (text, name) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new RigError("invalid_argument", `${name} is "${text}".`, `Use a whole number from ${least} to ${most}.`);
  };
}

/** Names the database without giving away its password. */
export function describeDatabase({ databaseUrl }: Settings): string {
  return databaseUrl?.replace(/\/\/.*@/, "//").replace(/\?.*/, "") ?? "embedded";
}
