import { setTimeout as sleep } from "node:timers/promises";
import { AttachmentRpc, MessageRpc, OutboxRpc, QueueRpc } from "../../src/api/services.js";
import { digest } from "../attachments/digest.js";
import { isOutage } from "../support/calls.js";
import { SEATS } from "./observe.js";
import { randomStream } from "./random.js";

const CALLERS_A_HOST = 24;
/** Of the sends, creates and finishes. */
const ODDS_OF_A_FILE = 0.04;
const MISSING_SEAT = "p-nobody@r";

/**
 * One caller, who does one thing at a time. Each operation has a `token`, which is its id, its body or its note, and
 * ends `ok`, `refused` or, if the answer was lost and the call cannot be repeated, `unknown`.
 */
class Caller {
  #count = 0;
  #created = [];

  constructor(traffic, host, client, index) {
    Object.assign(this, {
      traffic,
      client,
      machine: host,
      host: host.id,
      name: `${host.id}-${index}`,
      seat: `caller-${index}@load`,
    });
    this.random = randomStream(traffic.seed, this.name);
  }

  async run() {
    const { send, broadcast, create, work, cancelItem, cancelMessage, impersonate } = this;
    const weights = new Map([
      [send, 14],
      [broadcast, 1],
      [create, 6],
      [work, 8],
      [cancelItem, 1],
      [cancelMessage, 1],
      [impersonate, 1],
    ]);
    const mix = [...weights].flatMap(([action, weight]) => Array(weight).fill(action));
    while (!this.traffic.stopped) {
      await this.random.pick(mix).call(this);
      await sleep(this.random.below(70));
    }
  }

  async send() {
    const to = this.#someone(0.03);
    return this.#do({ op: "send", to }, MessageRpc.send, (id) => ({ id, body: id, target: to, waitMs: this.#wait() }));
  }

  broadcast() {
    const { host } = this.#someone(0);
    return this.#do({ op: "broadcast", to: { host } }, MessageRpc.broadcast, (id) => ({
      id,
      body: id,
      host,
      rig: "r",
    }));
  }

  async cancelMessage() {
    const { token: id } = await this.send();
    await this.#do({ op: "cancel message", id }, OutboxRpc.cancel, () => ({ id }));
  }

  async create() {
    const to = this.#someone(0.03);
    const request = (id) => ({ id, body: id, destination: to, waitMs: this.#wait() });
    const { token: id } = await this.#do({ op: "create", to }, QueueRpc.create, request);
    this.#created = [{ id, to }, ...this.#created.slice(0, 2)];
  }

  async cancelItem() {
    const { id } = this.random.pick(this.#created) ?? {};
    if (id) await this.#change(this.seat, id, "update", { state: "canceled" });
  }

  /** The namesake of an item's owner tries to finish it from another host. */
  async impersonate() {
    const { id, to } = this.#created.find(({ to }) => to.host !== this.host) ?? {};
    if (id) await this.#change(to.seat, id, "done");
  }

  async work() {
    const seat = this.random.pick(SEATS);
    let [item] = (await this.#do({ op: "next", seat }, QueueRpc.next, () => ({ count: 1 }))).answer?.items ?? [];
    if (!item) return;
    const id = item.qitemId;
    if (this.random.chance(0.25)) {
      await this.#change(seat, id, "unclaim", { attempt: item.attempt });
      const rivals = await Promise.all([seat, seat, ...SEATS].map((rival) => this.#change(rival, id, "claim")));
      item = rivals.find(({ answer }) => answer)?.answer ?? item;
    }
    const { attempt } = item;
    if (this.random.chance(0.3)) {
      const to = this.#someone(0.25);
      const request = (token) => ({ id, successorId: token, note: token, to, attempt, waitMs: this.#wait() });
      await this.#do({ op: "handoff", seat, id, to }, QueueRpc.handoff, request);
      if (to.seat !== MISSING_SEAT) return;
    }
    await this.#change(seat, id, "done", { attempt });
  }

  #change(seat, id, verb, change) {
    return this.#do({ op: verb, seat, id }, QueueRpc.change, (note) => ({ id, verb, note, ...change }));
  }

  #someone(oddsOfNobody) {
    const seat = this.random.chance(oddsOfNobody) ? MISSING_SEAT : this.random.pick(SEATS);
    return { seat, host: this.random.pick(this.traffic.hosts).id };
  }

  #wait() {
    return this.random.chance(0.2) ? 200 : 0;
  }

  async #do(fields, method, requestFor) {
    const order = ++this.#count;
    const entry = { token: `${this.name}.${order}`, order, host: this.host, seat: this.seat, ...fields };
    const request = requestFor(entry.token);
    const attaches = ["send", "create", "done"].includes(entry.op) && this.random.chance(ODDS_OF_A_FILE);
    const content = attaches && entry.token.repeat(this.random.below(20_000));
    const paths = attaches && [this.machine.write(`files/${entry.token}`, content)];
    if (attaches) entry.file = `${digest(content)}/${entry.token}`;
    let answer = null;
    while (!entry.outcome) {
      try {
        if (paths) request.files ??= (await this.client.call(AttachmentRpc.take, { paths }, { start: false })).files;
        answer = await this.client.call(method, request, { source: entry.seat, start: false });
        entry.outcome = "ok";
      } catch (error) {
        entry.error = `${error.code}: ${error.message}`;
        if (!isOutage(error)) entry.outcome = "refused";
        else if (method.options.idempotencyLevel !== "IDEMPOTENT" || this.traffic.abandoned) entry.outcome = "unknown";
        if (isOutage(error)) await sleep(200);
      }
    }
    const claimed = entry.op === "next" ? answer?.items[0] : entry.op === "claim" && answer;
    if (claimed) Object.assign(entry, { id: claimed.qitemId, attempt: claimed.attempt });
    this.traffic.history.push(entry);
    if (entry.outcome !== "unknown") this.traffic.answered++;
    return { ...entry, answer };
  }
}

/** Mixed work on every host, recorded in `history`. */
export class Traffic {
  history = [];
  /** Operations that got an answer. */
  answered = 0;
  stopped = false;
  abandoned = false;

  constructor(hosts, seed) {
    Object.assign(this, { hosts, seed });
    const callers = hosts.flatMap((host) => {
      const clients = [host.client({ batch: true }), host.client()];
      return Array.from(
        { length: CALLERS_A_HOST },
        (_, index) => new Caller(this, host, clients[+(index === 0)], index),
      );
    });
    this.running = Promise.all(callers.map((caller) => caller.run()));
  }

  /** Lets each caller finish. With `abandon` they do not wait for a node that is away. */
  stop(abandon = false) {
    this.stopped = true;
    this.abandoned = abandon;
    return this.running;
  }
}
