import { constants, mkdirSync, openSync, rmSync } from "node:fs";
import { join } from "node:path";
import { RigError } from "../../api/errors.js";
import { runProcess } from "./run.js";
import { scratchPath } from "./scratch.js";

export interface Pipe {
  read: number;
  write: number;
}

const PIPES_A_BATCH = 32;
const stock: Pipe[] = [];
let making: Promise<void> | undefined;

/** `hint` is the next step if they cannot be made. */
export async function makeFifos(paths: string[], hint: string): Promise<void> {
  const env = { PATH: `/usr/bin:/bin:${process.env.PATH}` };
  const { code, stderr } = await runProcess(["mkfifo", ...paths], { timeoutMs: 60_000, env, plain: true });
  if (code !== 0) throw new RigError("folder_not_writable", stderr.trim(), hint);
}

async function makePipes(): Promise<void> {
  const folder = scratchPath();
  const paths = Array.from({ length: PIPES_A_BATCH }, (_, index) => join(folder, String(index)));
  mkdirSync(folder, { mode: 0o700 });
  try {
    await makeFifos(paths, "Start the node with another TMPDIR.");
    for (const path of paths) {
      const read = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
      stock.push({ read, write: openSync(path, constants.O_WRONLY) });
    }
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/**
 * A real pipe. Node gives a child sockets, on which Linux cannot open `/dev/stdout` or `/dev/stderr`, and has no call
 * that makes a pipe. So named ones are made in batches, opened and unlinked.
 */
export async function takePipe(): Promise<Pipe> {
  for (;;) {
    const pipe = stock.pop();
    if (pipe) return pipe;
    making ??= makePipes().finally(() => {
      making = undefined;
    });
    await making;
  }
}
