import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { statSync } from "node:fs";
import { type Readable, Writable } from "node:stream";
import type { Environment } from "../../../api/environment.js";
import { messageOf } from "../../../api/errors.js";
import { LIMITS } from "../../../api/limits.js";
import { stepFailure } from "../../../api/runs.js";
import { isObject } from "../../../base/json.js";
import { MaskablePieces } from "../../../base/lines.js";
import { isSecretName, Masker } from "../../../base/masker.js";
import { mapOf, text } from "../../../platform/files/schema.js";
import { endProcesses, LAUNCH_VARIABLE } from "../../../platform/process/end-processes.js";
import { asText } from "../../../platform/templates/pieces.js";
import { type Attempt, interrupted } from "../action.js";
import { outputTooLarge } from "../output.js";

export interface Program {
  argv: [string, ...string[]];
  cwd: string;
  env: Environment;
  /** By descriptor: 0, or one of `SPARE_DESCRIPTORS`. */
  feed: Map<number, string>;
  /** Whether all of stderr is wanted, rather than only its end. */
  keepStderr: boolean;
}

export const ENV = mapOf("Variables to set, by name.", text("The variable's value."));

export const SPARE_DESCRIPTORS = [3, 4, 5, 6, 7];
const STATUS_DESCRIPTOR = 9;

/**
 * Node gives a child sockets, on which `/dev/stdin` and `/dev/stderr` cannot be opened. This puts real pipes between,
 * and so has to report the exit code itself.
 */
const THROUGH_PIPES = '{ { cat 2>/dev/null | "$@" 8>&- 9>&-; echo $? >&9; } 2>&1 >&8 | cat >&2; } 8>&1 | cat';

/** Names by which tools choose an account, a server or a set of libraries. */
const STEERING = /(PROFILE|REGION|CONFIG|CONTEXT|PROJECT|_HOST|_URL|_ENV|PYTHONPATH)$|^PG/;

/** How long something left in the background may hold the pipes of a program that has exited. */
const LINGER_MS = 2000;
const TAIL_CHARACTERS = 1000;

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

export async function endTree(child: ChildProcess, launchId: string): Promise<void> {
  // `endProcesses` spares what descends from the node, so the shell at the top has to go first.
  if (child.kill("SIGKILL")) await once(child, "exit");
  await endProcesses([{ launchId, pid: child.pid }]);
}

/** Hands on what a stream says without splitting any of `secrets`. The function that it returns hands on the rest. */
export function readLines(stream: Readable, secrets: string[], take: (text: string) => void): () => void {
  let pieces: MaskablePieces | undefined;
  const pass = (text = ""): void => {
    if (text) take(text);
  };
  stream.setEncoding("utf8").on("data", (chunk: string) => {
    pieces ??= new MaskablePieces(new Masker(secrets).forms);
    pass(pieces.add(chunk));
  });
  return () => pass(pieces?.end());
}

function launch({ argv, cwd, env, feed }: Program, launchId: string): ChildProcess {
  if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) throw new Error(`there is no folder ${cwd}`);
  const stdio = Array.from({ length: STATUS_DESCRIPTOR + 1 }, (_, descriptor) =>
    feed.has(descriptor) || [1, 2, STATUS_DESCRIPTOR].includes(descriptor) ? "pipe" : "ignore",
  );
  const options = { cwd, env: { ...env, [LAUNCH_VARIABLE]: launchId }, detached: true, stdio };
  const child = spawn("/bin/sh", ["-c", THROUGH_PIPES, "sh", ...argv], options);
  for (const [descriptor, content] of feed) {
    const pipe = child.stdio[descriptor];
    // A program need not read its input.
    if (pipe instanceof Writable) pipe.on("error", () => {}).end(content);
  }
  return child;
}

/** Runs a program to its end. Any exit but 0 is a failure, and its stderr is the step's log. */
export async function runProgram(call: Attempt, program: Program): Promise<{ stdout: string; stderr: string }> {
  let child: ChildProcess;
  try {
    child = launch(program, call.launchId);
    await once(child, "spawn");
  } catch (error) {
    const hint = "Check its folder. An argument or variable may hold about 100 KB.";
    throw stepFailure(`${program.argv[0]} could not be started (${messageOf(error)}).`, hint, { final: true });
  }
  const stdout: Buffer[] = [];
  let stderr = "";
  let bytes = 0;
  let exitCode: number | undefined;
  let flush: (() => void) | undefined;
  try {
    await new Promise((resolve, reject) => {
      const fits = (size: number): boolean => {
        bytes += size;
        if (bytes > LIMITS.outputBytes) reject(outputTooLarge());
        return bytes <= LIMITS.outputBytes;
      };
      child.stdout?.on("data", (chunk: Buffer) => fits(chunk.length) && stdout.push(chunk));
      flush = child.stderr
        ? readLines(child.stderr, call.secrets, (lines) => {
            call.log("info", lines.trimEnd());
            if (!program.keepStderr) stderr = (stderr + call.mask(lines)).slice(-TAIL_CHARACTERS);
            else if (fits(Buffer.byteLength(lines))) stderr += lines;
          })
        : undefined;
      child
        .on("close", resolve)
        .stdio.at(STATUS_DESCRIPTOR)
        ?.on("data", (line: Buffer) => {
          exitCode = Number(line);
          // The immediate lets what is already in the pipes be read, however late the timer is.
          setTimeout(() => setImmediate(resolve), LINGER_MS).unref();
        });
      call.signal.addEventListener("abort", () => reject(call.signal.reason));
      call.signal.throwIfAborted();
    });
  } catch (error) {
    await endTree(child, call.launchId);
    throw error;
  } finally {
    flush?.();
    for (const stream of child.stdio) stream?.destroy();
  }
  if (bytes > LIMITS.outputBytes) throw outputTooLarge();
  const printed = Buffer.concat(stdout).toString();
  if (exitCode === 0) return { stdout: printed, stderr };
  const how = exitCode === undefined ? "was killed" : `exited with code ${exitCode}`;
  const last = call.mask(stderr.trim() || printed.trim()).slice(-TAIL_CHARACTERS);
  throw stepFailure(`The program ${how}${last ? `: ${last}` : "."}`, "Correct the cause, then resume the run.");
}
