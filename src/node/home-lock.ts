import { randomBytes, randomInt } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, readdirSync, renameSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { RigError, systemCode } from "../api/errors.js";
import { socketPath } from "../api/home.js";

const ATTEMPTS = 40;
const ANSWER_TIMEOUT_MS = 2000;

type Rival = "dead" | "contending" | { pid: number | undefined };

/**
 * Takes the home for this process, with a lock that dies with it; Node has no flock. Each contender puts a listening
 * socket in `lock/` and then looks for others that still listen. As everyone shows before looking, at most one can
 * find itself alone. Resolves to the function that gives the lock up.
 */
export async function lockHome(home: string): Promise<() => void> {
  mkdirSync(join(home, "lock"), { recursive: true });
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const name = randomBytes(8).toString("hex");
    const path = join(home, "lock", name);
    let held = false;
    const server = createServer((socket) => socket.on("error", () => {}).end(held ? String(process.pid) : ""));
    // Between bind and listen a socket looks dead, so it gets its real name afterwards.
    await once(server.listen(socketPath(home, `lock/.${name}`)), "listening");
    renameSync(join(home, "lock", `.${name}`), path);
    const release = (): void => {
      rmSync(path, { force: true });
      server.close();
    };

    const others = readdirSync(join(home, "lock")).filter((other) => other !== name && !other.startsWith("."));
    const rivals = await Promise.all(others.map((other) => probe(home, other)));
    held = rivals.every((rival) => rival === "dead");
    if (held) return release;
    release();
    const holder = rivals.find((rival) => typeof rival === "object");
    if (holder) throw alreadyRunning(home, holder.pid);
    await sleep(randomInt(100));
  }
  throw alreadyRunning(home, undefined);
}

function probe(home: string, name: string): Promise<Rival> {
  return new Promise<Rival>((resolve) => {
    const socket = connect(socketPath(home, `lock/${name}`));
    socket.setTimeout(ANSWER_TIMEOUT_MS, () => {
      resolve({ pid: undefined });
      socket.destroy();
    });
    socket.on("data", (pid) => resolve({ pid: Number(pid) }));
    socket.on("end", () => resolve("contending"));
    socket.on("error", (error) => {
      if (!["ECONNREFUSED", "ENOENT"].includes(systemCode(error) ?? "")) return resolve("contending");
      rmSync(join(home, "lock", name), { force: true });
      resolve("dead");
    });
  });
}

function alreadyRunning(home: string, pid: number | undefined): RigError {
  return new RigError(
    "node_already_running",
    `A node${pid ? ` (pid ${pid})` : ""} is already running in ${home}.`,
    "Stop it with `rig daemon stop`, or set another OPENRIG_HOME for a second host.",
    { pid },
  );
}
