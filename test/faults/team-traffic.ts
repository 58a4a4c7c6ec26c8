import { execFile } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { ChatRpc, MergeRpc, MessageRpc, MoveRpc, QueueRpc } from "../../src/api/services.js";
import { digest } from "../attachments/digest.js";
import { Caller } from "./caller.js";
import { MOVER, POOL, replicaOn, TEAM } from "./team.js";

/** Each costs many times what another operation does, so a long run has one for so many of those. */
const OPERATIONS_A_MERGE = 1500;
const OPERATIONS_A_MOVE = 2000;

/** A caller who uses the rig that spans the hosts: its pool, its chatroom, and the seat that moves. */
export class TeamCaller extends Caller {
  #created = [];

  actions() {
    return [
      [this.create, 6],
      [this.work, 8],
      [this.cancel, 1],
      [this.post, 1],
      [this.send, 2],
    ];
  }

  async create() {
    const to = { seat: this.random.chance(0.25) ? MOVER : POOL };
    const { token } = await this.do({ op: "create", to }, QueueRpc.create, (id) => ({ id, body: id, destination: to }));
    this.#created = [token, ...this.#created.slice(0, 2)];
  }

  async cancel() {
    const id = this.random.pick(this.#created);
    if (id) await this.change(this.seat, id, "update", { state: "canceled" });
  }

  async work() {
    const seat = this.random.chance(0.25) ? MOVER : replicaOn(this.traffic.hosts.indexOf(this.machine));
    const { answer, entry } = await this.do({ op: "next", seat }, QueueRpc.next, () => ({ count: 1 }));
    const [item] = answer?.items ?? [];
    if (!item) return;
    const { qitemId: id, attempt, attachments } = item;
    entry.lacks = attachments.find(({ path }) => !existsSync(path))?.name;
    if (this.random.chance(0.7)) return this.change(seat, id, "done", { attempt });
    await this.change(seat, id, "unclaim", { attempt });
    // Replicas on all hosts go for it at once.
    const rivals = this.traffic.teamCallers.filter((_, index) => index % 4 === 0 && seat !== MOVER);
    await Promise.all(rivals.map((rival) => rival.claim(id)));
  }

  async claim(id) {
    const seat = replicaOn(this.traffic.hosts.indexOf(this.machine));
    const { answer } = await this.change(seat, id, "claim");
    if (answer) await this.change(seat, id, "done", { attempt: answer.attempt });
  }

  post() {
    return this.do({ op: "post" }, ChatRpc.post, (id) => ({ id, rig: TEAM, body: id }));
  }

  send() {
    const to = { seat: MOVER };
    return this.do({ op: "send", to }, MessageRpc.send, (id) => ({ id, body: id, target: to }));
  }
}

/** A caller whose every action is dear. */
class RareCaller extends Caller {
  #done = 0;

  async whenDue(operations, act) {
    if (this.#done >= 1 + this.traffic.answered / operations) return sleep(100);
    this.#done++;
    await act();
    await sleep(this.random.below(2000));
  }
}

/** Submits changes from its host's repository. Some conflict with each other. */
export class Merger extends RareCaller {
  #changes = 0;

  actions() {
    return [[() => this.whenDue(OPERATIONS_A_MERGE * this.traffic.hosts.length, () => this.submit()), 1]];
  }

  async submit() {
    const directory = this.machine.checkout;
    const identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"];
    const git = async (...args) => (await promisify(execFile)("git", ["-C", directory, ...identity, ...args])).stdout;
    const text = `${this.name} ${++this.#changes}`;
    const path = this.random.chance(0.15) ? "contested.txt" : `${text.replace(" ", "-")}.txt`;
    await git("checkout", "-q", "--detach", this.traffic.firstCommit);
    writeFileSync(join(directory, path), text);
    await git("add", path);
    await git("commit", "-qm", text);
    const id = `merge-${digest(text).slice(0, 16)}`;
    const seat = replicaOn(this.traffic.hosts.indexOf(this.machine));
    await this.do({ op: "merge", seat, id, path }, MergeRpc.submit, () => ({ id, directory }));
  }
}

/** Moves one seat from host to host. */
export class Mover extends RareCaller {
  actions() {
    return [[() => this.whenDue(OPERATIONS_A_MOVE, () => this.move()), 1]];
  }

  move() {
    const { hosts } = this.traffic;
    this.at = ((this.at ?? 0) + 1 + this.random.below(hosts.length - 1)) % hosts.length;
    const request = { name: MOVER, to: hosts[this.at].id, now: true };
    return this.do({ op: "move", seat: "human@host", to: { host: request.to } }, MoveRpc.move, () => request);
  }
}
