import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { agentRuntimes } from "../../src/features/agents/agents.js";
import { allRuntimes } from "../../src/features/seats/runtimes/registry.js";
import { Seat } from "../../src/features/seats/seat.js";
import { TmuxServer } from "../../src/platform/tmux/server.js";

const runtimes = allRuntimes(agentRuntimes);

/** Exactly what the stub `seat` was sent, in order, if it ran with RIGMESH_STUB_LOG set to `folder`. */
export function submissions(folder, seat) {
  return readIfThere(join(folder, `${seat}.jsonl`))
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));
}

export function readIfThere(path) {
  return existsSync(path) ? readFileSync(path, "utf8") : "";
}

/** A rig file with one pod, `dev`. JSON is YAML too. */
export function rigFile(name, members, rest = {}) {
  return JSON.stringify({ version: "0.2", name, ...rest, pods: [{ id: "dev", members }] });
}

/** A zombie counts as ended: in a container nobody may collect it. */
export function running(pid) {
  try {
    return process.kill(pid, 0) && !/\) Z /.test(readIfThere(`/proc/${pid}/stat`));
  } catch {
    return false;
  }
}

/** Real seats on a tmux server of their own, with no node around them. */
export class Bench {
  folder = mkdtempSync(join(tmpdir(), "rig-"));
  errors = [];
  tmux = this.connect();
  #waiting = new Map();
  #keys = 0;

  connect() {
    return new TmuxServer(this.folder, (error) => this.errors.push(error));
  }

  seat(plan) {
    return new Seat(
      plan,
      true,
      {
        changed: (seat) => this.#waiting.get(seat)?.(),
        statusChanged() {},
        activityChanged() {},
        prompted() {},
        failed: (_seat, error) => this.errors.push(error),
      },
      this.folder,
      runtimes,
    );
  }

  async start({ env: own, ...overrides } = {}) {
    const name = `dev-s${++this.#keys}@bench`;
    const plan = { name, runtime: "stub", cwd: this.folder, startup: [], ...overrides };
    const env = { PATH: process.env.PATH, OPENRIG_SESSION_NAME: plan.name, RIGMESH_STUB_LOG: this.folder, ...own };
    const launch = await runtimes[plan.runtime].launch({ home: this.folder, seat: plan, env });
    const seat = this.seat(plan);
    await seat.occupy(
      await this.tmux.open({ ...launch, name: plan.name, cwd: plan.cwd, label: "fresh_start", watched: true }),
    );
    return seat;
  }

  /** One attempt. */
  offer(seat, text, rest = {}) {
    return seat.deliver({ key: `key-${++this.#keys}`, shortId: "", text, raw: false, ...rest });
  }

  /** Tries again only when the seat says that it has changed, as the delivery loop does. */
  async send(seat, text, rest) {
    for (;;) {
      const changed = new Promise((resolve) => this.#waiting.set(seat, resolve));
      const outcome = await this.offer(seat, text, rest);
      if (outcome.status !== "held") return outcome;
      await changed;
    }
  }

  keys(seat, ...keys) {
    return this.tmux.run(["send-keys", "-t", seat.pane.row.id, ...keys]);
  }

  received(seat) {
    return submissions(this.folder, seat.plan.name);
  }

  file(name) {
    return readIfThere(join(this.folder, name));
  }

  async destroy() {
    await this.tmux.remove(await this.tmux.refresh());
    await this.tmux.close();
    rmSync(this.folder, { recursive: true, force: true });
    if (this.errors.length > 0) throw this.errors[0];
  }
}
