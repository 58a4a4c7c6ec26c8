import { MessageRpc, OutboxRpc, QueueRpc } from "../../src/api/services.js";
import { Caller } from "./caller.js";
import { SEATS } from "./observe.js";
import { Merger, Mover, TeamCaller } from "./team-traffic.js";

const CALLERS_A_HOST = 24;
const TEAM_CALLERS_A_HOST = 4;
const MISSING_SEAT = "p-nobody@r";

/** A caller who uses the rig that each host has of its own. */
class MeshCaller extends Caller {
  #created = [];

  actions() {
    return [
      [this.send, 14],
      [this.broadcast, 1],
      [this.create, 6],
      [this.work, 8],
      [this.cancelItem, 1],
      [this.cancelMessage, 1],
      [this.impersonate, 1],
    ];
  }

  async send() {
    const to = this.#someone(0.03);
    return this.do({ op: "send", to }, MessageRpc.send, (id) => ({ id, body: id, target: to, waitMs: this.#wait() }));
  }

  broadcast() {
    const { host } = this.#someone(0);
    return this.do({ op: "broadcast", to: { host } }, MessageRpc.broadcast, (id) => ({
      id,
      body: id,
      host,
      rig: "r",
    }));
  }

  async cancelMessage() {
    const { token: id } = await this.send();
    await this.do({ op: "cancel message", id }, OutboxRpc.cancel, () => ({ id }));
  }

  async create() {
    const to = this.#someone(0.03);
    const request = (id) => ({ id, body: id, destination: to, waitMs: this.#wait() });
    const { token: id } = await this.do({ op: "create", to }, QueueRpc.create, request);
    this.#created = [{ id, to }, ...this.#created.slice(0, 2)];
  }

  async cancelItem() {
    const { id } = this.random.pick(this.#created) ?? {};
    if (id) await this.change(this.seat, id, "update", { state: "canceled" });
  }

  /** The namesake of an item's owner tries to finish it from another host. */
  async impersonate() {
    const { id, to } = this.#created.find(({ to }) => to.host !== this.host) ?? {};
    if (id) await this.change(to.seat, id, "done");
  }

  async work() {
    const seat = this.random.pick(SEATS);
    let [item] = (await this.do({ op: "next", seat }, QueueRpc.next, () => ({ count: 1 }))).answer?.items ?? [];
    if (!item) return;
    const id = item.qitemId;
    if (this.random.chance(0.25)) {
      await this.change(seat, id, "unclaim", { attempt: item.attempt });
      const rivals = await Promise.all([seat, seat, ...SEATS].map((rival) => this.change(rival, id, "claim")));
      item = rivals.find(({ answer }) => answer)?.answer ?? item;
    }
    const { attempt } = item;
    if (this.random.chance(0.3)) {
      const to = this.#someone(0.25);
      const request = (token) => ({ id, successorId: token, note: token, to, attempt, waitMs: this.#wait() });
      await this.do({ op: "handoff", seat, id, to }, QueueRpc.handoff, request);
      if (to.seat !== MISSING_SEAT) return;
    }
    await this.change(seat, id, "done", { attempt });
  }

  #someone(oddsOfNobody) {
    const seat = this.random.chance(oddsOfNobody) ? MISSING_SEAT : this.random.pick(SEATS);
    return { seat, host: this.random.pick(this.traffic.hosts).id };
  }

  #wait() {
    return this.random.chance(0.2) ? 200 : 0;
  }
}

/** Mixed work on every host, recorded in `history` and, for the rig that spans them, in `teamHistory`. */
export class Traffic {
  history = [];
  teamHistory = [];
  /** Operations that got an answer. */
  answered = 0;
  stopped = false;
  abandoned = false;

  constructor({ hosts, firstCommit }, seed) {
    Object.assign(this, { hosts, firstCommit, seed });
    const clients = new Map(hosts.map((host) => [host, [host.client({ batch: true }), host.client()]]));
    const make = (Kind, history, count, label, where = hosts) =>
      where.flatMap((host) =>
        Array.from(
          { length: count },
          (_, index) => new Kind(this, history, host, clients.get(host)[+(index === 0)], `${label}${index}`),
        ),
      );
    this.teamCallers = make(TeamCaller, this.teamHistory, TEAM_CALLERS_A_HOST, "team");
    const callers = [
      ...make(MeshCaller, this.history, CALLERS_A_HOST, ""),
      ...this.teamCallers,
      ...make(Merger, this.teamHistory, 1, "merger"),
      ...make(Mover, this.teamHistory, 1, "mover", hosts.slice(0, 1)),
    ];
    this.running = Promise.all(callers.map((caller) => caller.run()));
  }

  /** Lets each caller finish. With `abandon` they do not wait for a node that is away. */
  stop(abandon = false) {
    this.stopped = true;
    this.abandoned = abandon;
    return this.running;
  }
}
