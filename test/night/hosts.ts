import { mkdirSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { sha256 } from "../../src/base/secrets.js";
import { CLIS, QUIET } from "../agents/clis.js";
import { manage } from "../spanning/support.js";
import { Network } from "../support/network.js";
import { createProject, RIG } from "./project.js";

/** `home` has the rig's queues, `far` is another server, and the operator is at `laptop`, which has the project. */
export class Hosts {
  async start(model) {
    this.network = await Network.create();
    const { network } = this;
    await network.expose(Number(new URL(model.url).port));
    const env = { ...QUIET, OPENRIG_HOST: "0.0.0.0" };
    this.all = await Promise.all([
      // A database on a server would stay awake.
      network.host("laptop", { env, database: "embedded" }),
      network.host("home", { env }),
      network.host("far", { env }),
    ]);
    const [laptop, home, far] = this.all;
    this.pairs = [
      [laptop, home],
      [laptop, far],
      [home, far],
    ];
    Object.assign(this, { laptop, home, far, project: createProject(laptop), marks: join(laptop.folder, "marks") });
    mkdirSync(this.marks);
    const clone = join("rigs", RIG, "repos", `${RIG}-${sha256(`laptop:${this.project}`).slice(0, 8)}`);
    for (const host of this.all) {
      host.write(".gitconfig", "[user]\nname = Agent\nemail = agent@example.com\n");
      for (const cli of Object.values(CLIS)) {
        cli.install(host, model.url, host === laptop ? this.project : join(host.home, clone));
        cli.failFast(host);
      }
    }
    this.clients = new Map(this.all.map((host) => [host, host.client()]));
    await network.connect(...this.pairs);
    await Promise.all(this.all.map((host) => host.start()));
    await manage(laptop, home, far);
    await laptop.json(["up", this.project]);
  }

  /** Calls a verb on a host's own node. */
  ask(host, verb, input = {}, options = {}) {
    return verb.perform(this.clients.get(host), input, options);
  }

  /** The lines of the nodes' logs that are neither information nor a warning. */
  loggedErrors() {
    return this.all
      .flatMap((host) => readFileSync(join(host.home, "node.log"), "utf8").trim().split("\n"))
      .filter((line) => !/^{"level":"(info|warn)"/.test(line));
  }

  /** Each live pane of the seat, as `{ host, pid }`. A host that sleeps cannot be asked. */
  panesOf(seat) {
    return this.all
      .filter((host) => !host.isAsleep)
      .flatMap((host) => {
        const panes = host.tmux("list-panes", "-a", "-F", "#{session_name} #{pane_dead} #{pane_pid}").split("\n");
        return panes.flatMap((pane) =>
          pane.startsWith(`${seat} 0 `) ? { host, pid: Number(pane.split(" ")[2]) } : [],
        );
      });
  }
}

/** Oldest first. A command that an agent runs may have lost the host's variables, but not its folder too. */
export function processesOf(host) {
  const marked = host.processes();
  return readdirSync("/proc").flatMap((entry) => {
    try {
      const isOurs = marked.includes(Number(entry)) || readlinkSync(`/proc/${entry}/cwd`).startsWith(host.folder);
      const command = isOurs && readFileSync(`/proc/${entry}/cmdline`, "utf8").replaceAll("\0", " ").slice(0, 200);
      return command && /^\d+$/.test(entry) ? { pid: Number(entry), command } : [];
    } catch {
      return [];
    }
  });
}
