import { type Environment, NODE_SECRETS, withoutVariables } from "../../api/environment.js";
import { RigError } from "../../api/errors.js";
import { Masker, mapText, secretsIn, urlPasswords } from "../../base/masker.js";
import { sign } from "../../base/secrets.js";
import type { Problem } from "../../platform/files/problem.js";
import { readSource } from "../../platform/files/source.js";
import { inlineSecrets } from "./inline-secrets.js";
import { readDotenv, readSecrets } from "./project.js";
import type { RunRow } from "./tables.js";

/** These describe the caller's shell, not a step's. */
const CALLER_ONLY = ["PWD", "OLDPWD", "SHLVL", "_"];
/** Enough to notice another value, and far too little to confirm a guess. */
const FINGERPRINT_DIGITS = 4;
const SEAL = /\[secret ([0-9a-f]{4,})\]/g;

/** What any program needs of the machine. After a restart the node's own stand in. */
const BASE = /^(PATH|HOME|USER|LOGNAME|SHELL|LANG|LC_\w+|TZ|TMPDIR|OPENRIG_HOME)$/;
/** How a machine is set up. No step waits for these, but they outlast a restart if the node has the same. */
const AMBIENT = /(_PROXY|_HOME|_SOCK|_DIR|PATH|_CERTS)$|^(XDG|SSL)_/i;

const UNSET = "";

function fingerprint(runId: string, value = ""): string {
  return sign(runId, [value]).slice(0, FINGERPRINT_DIGITS);
}

/** Those of `env` that are known to have the value that the run was given. */
export function recognized({ id, fingerprints }: RunRow, env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const same = ([name, value]: [string, string | undefined]): boolean =>
    Object.hasOwn(fingerprints, name) && fingerprints[name] === fingerprint(id, value);
  return Object.fromEntries(Object.entries(env).filter(same));
}

/** What a run is given and never stores: its environment and its secrets. */
export class RunEnvironment {
  readonly env: Environment;
  readonly secrets: Record<string, string>;
  readonly masker: Masker;
  readonly problems: Problem[];

  /** `texts` are the run's file and input, whose URLs may hold passwords. `hidden` are further secrets to mask. */
  constructor(
    private readonly runId: string,
    folders: string[],
    readonly callerEnv: NodeJS.ProcessEnv,
    readonly texts: string[],
    hidden: string[] = [],
  ) {
    const { variables: dotenv, problems } = readDotenv(folders);
    const secretsFile = readSecrets(folders);
    this.env = withoutVariables({ ...dotenv, ...callerEnv }, [...NODE_SECRETS, ...CALLER_ONLY]);
    this.secrets = secretsFile?.data ?? {};
    this.problems = [...problems, ...(secretsFile?.problems() ?? [])];
    const values = Object.values(this.secrets);
    this.masker = new Masker([
      ...values,
      ...hidden,
      ...inlineSecrets(texts[0]),
      // A value in .env is a secret even where the caller's overrides it: a step can print the file.
      ...secretsIn(dotenv),
      ...secretsIn(callerEnv),
      ...urlPasswords([...texts, ...values].join("\n")),
    ]);
  }

  /** What is left after a restart: the project's files, and those of the node's variables that the run had too. */
  static recover(row: RunRow): RunEnvironment {
    const { id, plan, fingerprints } = row;
    const base = Object.entries(process.env).filter(([name]) => BASE.test(name) && !Object.hasOwn(fingerprints, name));
    const env = { ...Object.fromEntries(base), ...recognized(row, process.env) };
    return new RunEnvironment(id, plan.folders, env, [readSource(plan.file).text]);
  }

  get ambient(): string[] {
    return Object.keys(this.env).filter((name) => AMBIENT.test(name) && !BASE.test(name));
  }

  /** One that is not set keeps the fingerprint it had `before`. */
  fingerprints(variables: Iterable<string>, before: Record<string, string> = {}): Record<string, string> {
    const of = (name: string): string =>
      Object.hasOwn(this.env, name) ? fingerprint(this.runId, this.env[name]) : (before[name] ?? UNSET);
    return Object.fromEntries([...variables].map((name) => [name, of(name)]));
  }

  /** Throws unless each of `variables` that the run was given still has that value. */
  require(variables: string[], given: Record<string, string>): void {
    const now = this.fingerprints(variables);
    const gone = variables.filter(
      (name) => typeof given[name] === "string" && given[name] !== UNSET && given[name] !== now[name],
    );
    if (gone.length === 0) return;
    throw new RigError(
      "variable_missing",
      `The node no longer has the run's value of ${gone.join(", ")}.`,
      `Run \`rig resume ${this.runId}\` in a shell where ${gone.length > 1 ? "they are" : "it is"} set.`,
      { variables: gone },
    );
  }

  /** `value` with a seal in place of each secret, which only someone who has that secret can undo. */
  seal<T>(value: T): { value: T; sealed: boolean } {
    let sealed = false;
    const json = this.masker.json(value, (form) => {
      sealed = true;
      const digest = this.#digest(form);
      let digits = FINGERPRINT_DIGITS;
      while (this.#sealedBy(digest.slice(0, digits)).length > 1) digits++;
      return `[secret ${digest.slice(0, digits)}]`;
    });
    return { value: sealed ? JSON.parse(json) : value, sealed };
  }

  unseal<T>(value: T): T {
    const open = (_seal: string, digits: string): string => {
      const [secret, another] = this.#sealedBy(digits);
      if (secret !== undefined && another === undefined) return secret;
      throw new RigError(
        "variable_missing",
        "The node no longer has a secret that was in the run's input or file.",
        `Run \`rig resume ${this.runId} --input JSON\` with the same input and environment as before.`,
      );
    };
    return JSON.parse(JSON.stringify(mapText(value, (text) => text.replace(SEAL, open))));
  }

  #sealedBy(digits: string): string[] {
    return this.masker.forms.filter((form) => this.#digest(form).startsWith(digits));
  }

  #digest(value: string): string {
    return sign(this.runId, [value]);
  }
}
