import { setTimeout as sleep } from "node:timers/promises";
import { isListening } from "../../src/clients/core/start-node.js";
import { Host } from "../support/host.js";
import { createDatabase, postgresBinaries, startPostgres } from "../support/postgres.js";
import { upStubs } from "./observe.js";
import { FaultyProxy, linkThroughProxies } from "./proxy.js";
import { upTeam } from "./team.js";

/** A PostgreSQL server that a test may stop, with one database behind a proxy. */
export async function ownPostgres() {
  const server = await startPostgres();
  const direct = await createDatabase(server.url);
  const url = new URL(direct);
  const proxy = await FaultyProxy.to(Number(url.port));
  url.port = proxy.port;
  return { server, proxy, direct, url: url.href, destroy: () => Promise.all([proxy.close(), server.destroy()]) };
}

/** SIGKILL, with none of the calls that `Host.kill` makes first. */
export async function killNow(host) {
  process.kill(host.pid, "SIGKILL");
  host.pid = 0;
  while (await isListening(host.home)) await sleep(10);
}

/** Three linked hosts. The last is on a server if this machine has PostgreSQL, and the others are embedded. */
export class Cluster {
  hosts = [];
  links = [];

  async start() {
    this.postgres = postgresBinaries() && (await ownPostgres());
    const databases = { alpha: "embedded", beta: "embedded", gamma: this.postgres?.url ?? "embedded" };
    for (const [name, database] of Object.entries(databases))
      this.hosts.push(await Host.create({ database, env: { OPENRIG_HOST_NAME: name } }));
    await Promise.all(this.hosts.map((host) => host.start().then(upStubs)));
    this.links = await Promise.all(this.hosts.map((host, at) => linkThroughProxies(host, this.hosts[(at + 1) % 3])));
    this.firstCommit = await upTeam(this.hosts);
    // Pairing shows each side the other's own port, so the first stream may have gone round the proxies.
    await Promise.all(this.hosts.slice(0, 2).map((host) => killNow(host).then(() => host.start())));
  }

  async destroy() {
    await Promise.all(this.hosts.map((host) => host.destroy())).finally(() =>
      Promise.all([...this.links.map((link) => link.close()), this.postgres?.destroy()]),
    );
  }
}
