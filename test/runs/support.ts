import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import postgres from "postgres";
import { expect } from "vitest";
import { followRun, getRun, resumeRun, startRun } from "../support/calls.js";

export const shell = (name, command, more = {}) => ({
  name,
  action: "shell_exec",
  ...more,
  config: { command, ...more.config },
});

/** A step whose output is `input`. */
export const value = (name, input, more = {}) => ({ name, action: "json_parse", config: { input }, ...more });

/** Shell text that notes a run of `name` in the file of that name, then waits for the file `gate` if one is named. */
export const mark = (name, gate) => `echo x >> ${name}${gate ? `; while [ ! -e ${gate} ]; do sleep 0.02; done` : ""}`;

let projects = 0;

/** A folder under the host's. */
export class Folder {
  constructor(host, name) {
    this.host = host;
    this.name = name;
    this.folder = join(host.folder, name);
  }

  write(path, content = "") {
    return this.host.write(join(this.name, path), content);
  }

  has(path) {
    return existsSync(join(this.folder, path));
  }

  read(path) {
    return this.has(path) ? readFileSync(join(this.folder, path), "utf8") : "";
  }
}

/** A folder of its own on `host` with one workflow in it, driven through the library. */
export class Project extends Folder {
  constructor(host, workflow, { env = {}, files = {} } = {}) {
    super(host, `project ${++projects} é`);
    this.client = host.client({ env });
    this.file = this.write("flow.yaml", typeof workflow === "string" ? workflow : JSON.stringify(workflow));
    for (const [path, content] of Object.entries(files)) this.write(path, content);
  }

  /** How often `mark(name)` has run. */
  runsOf(name) {
    return this.read(name).length / 2;
  }

  async start(request = {}) {
    this.started = await startRun(this.client, { file: this.file, directory: this.folder, ...request });
    this.id = this.started.id;
    return this;
  }

  get() {
    return getRun(this.client, this.id);
  }

  async end() {
    await followRun(this.client, this.started);
    return this.get();
  }

  async run(input) {
    return (await this.start({ input })).end();
  }

  async resume(request, client = this.client) {
    this.started = await resumeRun(client, this.id, request);
    return this.end();
  }

  until(statuses) {
    return expect.poll(async () => statusesOf(await this.get())).toMatchObject(statuses);
  }
}

export function statusesOf(run) {
  return Object.fromEntries(Object.entries(run.steps).map(([name, step]) => [name, step.status]));
}

/** A server on loopback. `answer` gives `{ status, headers, body }`, or nothing to leave the request hanging. */
export async function mockServer(answer) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const { method, url, headers } = incoming;
    const request = { method, url, headers, body: Buffer.concat(await incoming.toArray()).toString(), at: Date.now() };
    requests.push(request);
    const reply = await answer(request, requests.filter((each) => each.url === url).length);
    if (!reply) return;
    const { status = 200, body = "" } = reply;
    const json = typeof body !== "string";
    response.writeHead(status, { "content-type": json ? "application/json" : "text/plain", ...reply.headers });
    response.end(json ? JSON.stringify(body) : body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    requests,
    to: (path) => requests.filter(({ url }) => url.startsWith(path)),
    [Symbol.dispose]() {
      server.close();
      server.closeAllConnections();
    },
  };
}

export function isAlive(pid) {
  try {
    process.kill(pid, 0);
    return !existsSync("/proc") || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

/** Every row of every table, as text. */
export async function databaseText(host) {
  const url = host.env.OPENRIG_DATABASE_URL;
  if (!url) {
    const files = readdirSync(join(host.home, "database"), { recursive: true, withFileTypes: true }).filter((entry) =>
      entry.isFile(),
    );
    return files.map((entry) => readFileSync(join(entry.parentPath, entry.name), "latin1")).join();
  }
  const sql = postgres(url);
  const tables = await sql`select tablename from pg_tables where schemaname = 'rigmesh'`;
  const rows = await Promise.all(
    tables.map(({ tablename }) => sql.unsafe(`select t::text from rigmesh.${tablename} t`)),
  );
  await sql.end();
  return JSON.stringify(rows);
}
