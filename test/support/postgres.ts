import { execFile, execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import postgres from "postgres";
import { freePort } from "./ports.js";

/** The folder of this machine's PostgreSQL server programs, if it has them. */
export function postgresBinaries() {
  const debian = "/usr/lib/postgresql";
  const versions = existsSync(debian) ? readdirSync(debian).sort().reverse() : [];
  const folders = [...versions.map((version) => join(debian, version, "bin")), ...process.env.PATH.split(delimiter)];
  return folders.find((folder) => existsSync(join(folder, "initdb")) && existsSync(join(folder, "pg_ctl")));
}

/** The ids of a user who is not root, for programs and tests that must not run as root. */
export function unprivileged() {
  if (process.getuid() !== 0) return {};
  const id = (flag) => Number(execFileSync("id", [flag, "nobody"]));
  return { uid: id("-u"), gid: id("-g") };
}

/** A throwaway server on loopback. One that is not `synced` survives anything but a crash of the machine. */
export async function startPostgres({ synced = true } = {}) {
  const folder = mkdtempSync(join(tmpdir(), "rig-pg-"));
  const user = unprivileged();
  if (user.uid) chownSync(folder, user.uid, user.gid);
  const run = (program, ...args) =>
    promisify(execFile)(join(postgresBinaries(), program), ["-D", join(folder, "data"), ...args], {
      ...user,
      cwd: folder,
    });
  const port = await freePort();
  const options = `-p ${port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c max_connections=300 -c fsync=${synced}`;
  const start = () => run("pg_ctl", "start", "-w", "-l", join(folder, "log"), "-o", options);
  const stop = (mode = "immediate") => run("pg_ctl", "stop", "-w", "-m", mode);
  await run("initdb", "-U", "rig", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync");
  await start();
  return {
    url: `postgres://rig@127.0.0.1:${port}`,
    start,
    stop,
    async destroy() {
      await stop().catch(() => {});
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

/** Makes an empty database on the server at `serverUrl`, and returns its URL. */
export async function createDatabase(serverUrl) {
  const name = `rig_${randomBytes(6).toString("hex")}`;
  const sql = postgres(`${serverUrl}/postgres`);
  await sql.unsafe(`create database ${name}`).finally(() => sql.end());
  return `${serverUrl}/${name}`;
}

export async function dropDatabase(url) {
  const sql = postgres(new URL("postgres", url).href, { onnotice: () => {} });
  await sql.unsafe(`drop database if exists ${new URL(url).pathname.slice(1)} with (force)`).finally(() => sql.end());
}
