import { type ChildProcess, spawn } from "node:child_process";
import { type ErrorJson, RigError } from "../../api/errors.js";
import { endProcesses } from "./end-processes.js";
import { programCommand } from "./node-command.js";
import { runTree, type Tree, type TreeIo } from "./run-tree.js";
import type { Exit } from "./supervise.js";

/** Without a tree, it ends the one of that id. */
export interface LauncherRequest {
  id: number;
  tree?: Tree;
}

type Progress = { stream: "stdout" | "stderr"; chunk: Buffer } | { exit: Exit } | { error: ErrorJson };
export type LauncherReply = "ready" | ({ id: number } & Progress);

/** This many starts, each soon after the last, are worth a helper. */
const BUSY = { starts: 4, gapMs: 200 };
const IDLE_MS = 2000;

/**
 * Runs users' programs. Forking takes time in proportion to a process's memory, about 5 ms for the node and 1 ms for a
 * bare Node.js, and holds the main thread. So while many programs start, a small helper process starts them.
 */
export class Launcher {
  #helper: ChildProcess | undefined;
  #ready = false;
  readonly #delegated = new Map<number, (progress: Progress) => void>();
  #lastId = 0;
  #startsInARow = 0;
  #lastStartAt = 0;
  #idle: NodeJS.Timeout | undefined;

  run(tree: Tree, io: TreeIo): Promise<Exit> {
    this.#idle?.refresh();
    if (this.#helper && this.#ready) return this.#delegate(this.#helper, tree, io);
    const now = performance.now();
    this.#startsInARow = now - this.#lastStartAt < BUSY.gapMs ? this.#startsInARow + 1 : 1;
    this.#lastStartAt = now;
    if (this.#startsInARow === BUSY.starts && !this.#helper) this.#startHelper();
    return runTree(tree, io);
  }

  /** If it cannot start, programs go on being started here. */
  #startHelper(): void {
    const { PATH, TMPDIR, OPENRIG_HOME } = process.env;
    const [program, ...args] = programCommand("launcher", "--max-semi-space-size=1");
    const helper = spawn(program, args, {
      env: { PATH, TMPDIR, OPENRIG_HOME },
      stdio: ["ignore", "ignore", "ignore", "ipc"],
      detached: true,
      serialization: "advanced",
    });
    const release = (): void => {
      if (this.#helper !== helper) return;
      [this.#helper, this.#ready, this.#startsInARow] = [undefined, false, 0];
      clearTimeout(this.#idle);
      this.#idle = undefined;
      if (helper.connected) helper.disconnect();
      const message = "The process that started this program was killed, so it may or may not have had its effect.";
      const error = new RigError("step_interrupted", message, "Find out, then run it again or answer for it.");
      for (const tell of this.#delegated.values()) tell({ error: error.toJSON() });
    };
    helper.on("error", release).on("close", release);
    helper.on("message", (reply: LauncherReply) => {
      if (reply === "ready") this.#ready = this.#helper === helper;
      else this.#delegated.get(reply.id)?.(reply);
    });
    this.#helper = helper;
    this.#idle = setTimeout(() => this.#delegated.size === 0 && release(), IDLE_MS).unref();
  }

  async #delegate(helper: ChildProcess, tree: Tree, io: TreeIo): Promise<Exit> {
    io.signal.throwIfAborted();
    const id = ++this.#lastId;
    const send = (request: LauncherRequest): unknown => helper.send(request, () => {});
    let stopped: { reason: unknown } | undefined;
    const stop = (reason: unknown): void => {
      if (!stopped) send({ id });
      stopped ??= { reason };
    };
    const abort = (): void => stop(io.signal.reason);
    io.signal.addEventListener("abort", abort);
    const end = await new Promise<Exclude<Progress, { chunk: Buffer }>>((resolve) => {
      this.#delegated.set(id, (progress) => {
        if (!("chunk" in progress)) return resolve(progress);
        try {
          if (!stopped) io[progress.stream](progress.chunk);
        } catch (error) {
          stop(error);
        }
      });
      send({ id, tree });
    });
    io.signal.removeEventListener("abort", abort);
    this.#delegated.delete(id);
    this.#idle?.refresh();
    if (this.#helper !== helper) await endProcesses([{ launchId: tree.launchId }]);
    if (stopped) throw stopped.reason;
    if ("error" in end) throw new RigError(end.error.error, end.error.message, end.error.hint);
    return end.exit;
  }
}
