import { setTimeout as sleep } from "node:timers/promises";
import { answer, inbox } from "../../src/api/verbs/index.js";
import { randomStream } from "../faults/random.js";

const LATEST_MS = 3000;

/** A person at the laptop, who reads `rig inbox` and answers each alert late, or never. */
export class Operator {
  /** Each that was given, even if its outcome is unknown: `{ id, code, subject, summary, choice, at }`. */
  answers = [];
  #random;
  #dueAt = new Map();

  constructor(hosts, agents, seed) {
    Object.assign(this, { hosts, agents });
    this.#random = randomStream(seed, "operator");
  }

  /** The choice and its text. Alerts that end by themselves, and those that should never come, get none. */
  choiceFor({ code, subject, summary, detail }) {
    const agent = this.agents.bySeat.get(subject);
    if (`${summary} ${detail}`.includes("ignored")) return undefined;
    if (code === "seat.asking" && detail.includes(".mark")) return [this.#random.pick(["allow", "deny"])];
    if (code === "seat.stalled") return [agent.isHung ? this.#random.pick(["interrupt", "restart"]) : "wait"];
    if (code === "seat.limited") {
      // The limit is its account's, so another seat may have met it.
      for (const each of this.agents.bySeat.values()) each.resetsAt = Math.min(each.resetsAt, Date.now());
      return ["retry"];
    }
    return { "item.question": ["answer", "eu-west"], "item.stuck": ["remind"], "seat.exited": ["restart"] }[code];
  }

  async attend(signal) {
    while (!signal.aborted) {
      await sleep(500);
      if (this.hosts.laptop.isAsleep) continue;
      const listing = this.hosts.ask(this.hosts.laptop, inbox, { limit: 1000 }, { onMissingHost() {} });
      const { entries } = await listing.catch(() => ({ entries: [] }));
      for (const alert of entries) if (alert.severity !== "info") this.#consider(alert);
    }
  }

  #consider(alert) {
    const { id, code, subject, summary } = alert;
    const { note } = this.agents;
    if (!this.#dueAt.has(id)) {
      note("operator", `sees ${id} ${code}: ${summary}`);
      this.#dueAt.set(id, Date.now() + this.#random.below(LATEST_MS));
    }
    const [choice, text] = (Date.now() >= this.#dueAt.get(id) && this.choiceFor(alert)) || [];
    if (!choice) return;
    this.#dueAt.set(id, Number.POSITIVE_INFINITY);
    this.answers.push({ id, code, subject, summary, choice, at: Date.now() });
    note("operator", `answers ${id}: ${choice}`);
    this.hosts
      .ask(this.hosts.laptop, answer, { id, choice, text })
      .catch((error) => note("operator", `the answer to ${id} failed: ${error.code}: ${error.message}`))
      .finally(() => this.#dueAt.set(id, Date.now() + LATEST_MS));
  }
}
