import { isUtf8 } from "node:buffer";
import { statSync } from "node:fs";
import { StringDecoder } from "node:string_decoder";
import type { Environment } from "../../../api/environment.js";
import { RigError } from "../../../api/errors.js";
import { LIMITS } from "../../../api/limits.js";
import { stepFailure } from "../../../api/runs.js";
import { isObject } from "../../../base/json.js";
import { MaskablePieces } from "../../../base/lines.js";
import { isSecretName } from "../../../base/masker.js";
import { mapOf, text } from "../../../platform/files/schema.js";
import { endProcesses } from "../../../platform/process/end-processes.js";
import { Launcher } from "../../../platform/process/launcher.js";
import type { Tree } from "../../../platform/process/run-tree.js";
import { Spool } from "../../../platform/process/scratch.js";
import { asText } from "../../../platform/templates/pieces.js";
import { type Attempt, interrupted } from "../action.js";
import { outputTooLarge } from "../output.js";

export interface Program extends Omit<Tree, "launchId"> {
  /** Whether all of stderr is wanted, rather than only its end. */
  keepStderr: boolean;
}

export const ENV = mapOf("Variables to set, by name.", text("The variable's value."));

/** Names by which tools choose an account, a server or a set of libraries. */
const STEERING = /(PROFILE|REGION|CONFIG|CONTEXT|PROJECT|_HOST|_URL|_ENV|PYTHONPATH)$|^PG/;

const TAIL_CHARACTERS = 1000;
const launcher = new Launcher();

export function environmentOf(base: Environment, extra: unknown): Environment {
  const entries = Object.entries(isObject(extra) ? extra : {}).map(([name, value]) => [name, asText(value)]);
  return { ...base, ...Object.fromEntries(entries) };
}

/** The variables that a program with this source may read: those it names, and those that the tools it calls look for. */
export function variablesFor(source: string, env: Environment): string[] {
  const words = new Set(source.match(/\w+/g));
  return Object.keys(env).filter(
    (name) => words.has(name) || (!name.startsWith("OPENRIG_") && (isSecretName(name) || STEERING.test(name))),
  );
}

/** A process that outlived the node has lost its pipes and its timeout, so it is ended. */
export async function endOrphans({ launchId }: Attempt): Promise<never> {
  await endProcesses([{ launchId }]);
  throw interrupted();
}

/** Runs a program to its end. Any exit but 0 is a failure, and its stderr is the step's log. */
export async function runProgram(
  call: Attempt,
  { keepStderr, ...program }: Program,
): Promise<{ stdout: string; stderr: string }> {
  if (!statSync(program.cwd, { throwIfNoEntry: false })?.isDirectory()) {
    const message = `${program.argv[0]} could not be started (there is no folder ${program.cwd}).`;
    throw stepFailure(message, "Create it, or correct `cwd`.", { final: true });
  }
  const [stdout, stderr] = [new Spool(), new Spool()];
  const keep = (spool: Spool, chunk: Buffer): void => {
    if (stdout.size + stderr.size + chunk.length > LIMITS.outputBytes) throw outputTooLarge();
    spool.add(chunk);
  };
  const log = new StderrLog(call);
  try {
    const { code, signal } = await launcher
      .run(
        { ...program, launchId: call.launchId },
        {
          stdout: (chunk) => keep(stdout, chunk),
          stderr: (chunk) => {
            log.add(chunk);
            if (keepStderr) keep(stderr, chunk);
          },
          signal: call.signal,
        },
      )
      .finally(() => log.end());
    await call.reserve(stdout.size + stderr.size);
    const printed = stdout.read();
    if (code === 0) return { stdout: textOf(printed), stderr: stderr.read().toString() };
    const how = code === null ? `was killed by ${signal}` : `exited with code ${code}`;
    const last = log.tail.trim() || call.mask(printed.toString().trim()).slice(-TAIL_CHARACTERS);
    throw stepFailure(`The program ${how}${last ? `: ${last}` : "."}`, "Correct the cause, then resume the run.");
  } catch (error) {
    const notStarted = error instanceof RigError && error.code === "program_not_found";
    throw notStarted ? stepFailure(error.message, error.hint, { final: true }) : error;
  } finally {
    stdout.close();
    stderr.close();
  }
}

function textOf(printed: Buffer): string {
  if (isUtf8(printed)) return printed.toString();
  const hint = "Write it to a file and pass on the path, or pipe it through base64 or iconv.";
  throw stepFailure("The program printed something that is not UTF-8 text.", hint, { final: true });
}

/** Logs a program's stderr in pieces that split no secret. */
class StderrLog {
  /** Masked. */
  tail = "";
  readonly #decoder = new StringDecoder();
  #pieces: MaskablePieces | undefined;

  constructor(private readonly call: Attempt) {}

  add(chunk: Buffer): void {
    this.#pieces ??= new MaskablePieces(this.call.runEnvironment.masker.forms);
    this.#log(this.#pieces.add(this.#decoder.write(chunk)));
  }

  end(): void {
    if (this.#pieces) this.#log(this.#pieces.end() + this.#decoder.end());
  }

  #log(lines: string): void {
    if (!lines) return;
    this.call.log("info", lines.trimEnd());
    this.tail = (this.tail + this.call.mask(lines)).slice(-TAIL_CHARACTERS);
  }
}
