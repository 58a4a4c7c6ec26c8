import { join } from "node:path";
import { CLIS } from "../agents/clis.js";
import { hang } from "../agents/work.js";
import { REVIEWER, RUNTIMES, SEATS } from "./project.js";
import { author, reviewer, ToolFailed, tool } from "./roles.js";

const LIMIT_MS = { limit: 4000, "long limit": 3 * 86_400_000 };
const ENVELOPE = /^Sent: .* · msg (\w+)\n---\n([\s\S]*?)\n---\n/gm;
const RECIPIENT = /^To: ([\w-]+@\w+)/m;
const LANDED = /(\S+): \w+ (?:has landed on main|is on main already)/g;
const REMINDER = /^Reminder: |is still open - finish it/;

/** The model's side of one seat, and what it remembers. */
class Agent {
  /** By id, those that it has read. */
  items = new Map();
  /** The change that is on its branch, and the ids of the merges that it was submitted as. */
  branch;
  wasReminded = false;
  isHung = false;
  isFull = false;
  #isFailing = false;
  resetsAt = 0;
  #read = new Set();
  #landed = new Set();
  #hasNews = false;
  #remindersToIgnore = 0;
  #turn;
  #last;

  constructor(night, seat) {
    Object.assign(this, { night, seat, cli: CLIS[RUNTIMES[seat]] });
  }

  hasLanded() {
    return this.branch.merges.some((id) => this.#landed.has(id));
  }

  inflict({ kind }, change) {
    this.night.faults.push({ kind, change, seat: this.seat, at: Date.now(), wasReminded: this.wasReminded });
    this.night.note(this.seat, `mishap: ${kind} in ${change}`);
  }

  async answer(request) {
    this.isHung = false;
    if (Date.now() < this.resetsAt) return { error: "limit", resetsAt: this.resetsAt };
    const isCutShort = this.#readMessages(request).some((body) => body.includes("Go on from where you stopped"));
    if (this.isFull) {
      // It remembers the messages that came meanwhile, as a summary would.
      this.isFull = !/summar/i.test(request.turns.at(-1).text);
      return this.isFull ? { error: "full" } : { text: "I was working on my queue." };
    }
    // Through the agent's own retries, until the node prompts it.
    this.#isFailing &&= !isCutShort;
    if (this.#isFailing) return { error: "server" };
    const result = this.#last?.id && request.turns.findLast(({ id }) => id === this.#last.id);
    if (!result || isCutShort) {
      this.#turn?.return();
      this.#turn = this.#work();
    } else this.night.note(this.seat, `result: ${result.text.slice(0, 300)}`);
    const { value: call = { text: "That is all for now." } } = this.#turn.next(result?.text);
    this.#last = call.tool && request;
    this.night.note(this.seat, `says: ${JSON.stringify(call)}`);
    if (call.crash) await this.night.crash(this.seat);
    this.isHung = call.hang === true;
    return call.crash || call.hang ? hang() : call;
  }

  /** Has what the schedule holds for this step of a change. Resolves to whether the answer is no, or must be waited for. */
  *mishaps(name, step, id) {
    const waiting = this.night.mishaps.get(name);
    for (const mishap of [...waiting].filter((each) => each.step === step)) {
      waiting.delete(mishap);
      const { kind } = mishap;
      if (kind === "conflict" || kind === "clash") {
        this.night.rivalries.push(mishap);
        continue;
      }
      if (kind === "question") {
        // It asks again if the node was away.
        waiting.add(mishap);
        const note = `Which region is ${name} for?${mishap.ignored ? " (ignored)" : ""}`;
        this.inflict(mishap, name);
        yield* tool("queue_block", { id, on: "human@host", note });
        return waiting.delete(mishap);
      }
      this.inflict(mishap, name);
      if (kind === "rejection") return true;
      yield* this.#suffer(mishap, name);
    }
    return false;
  }

  /** All but a prompt end the turn. */
  *#suffer({ kind, ignored }, name) {
    if (kind === "prompt") {
      const prompt = { seat: this.seat, file: join(this.night.marks, `${name}${ignored ? "-ignored" : ""}.mark`) };
      this.night.prompts.push(prompt);
      yield this.cli.risky(`touch ${prompt.file}`);
      prompt.endedAt = Date.now();
    } else if (kind === "forget" || kind === "neglect") {
      this.#remindersToIgnore = kind === "forget" ? 1 : 2;
      yield { text: "Nice weather." };
    } else if (kind in LIMIT_MS) {
      this.resetsAt = Math.ceil((Date.now() + LIMIT_MS[kind]) / 1000) * 1000;
      yield { error: "limit", resetsAt: this.resetsAt };
    } else if (kind === "full context") {
      this.isFull = true;
      yield { error: "full" };
    } else if (kind === "model error") {
      this.#isFailing = true;
      yield { error: "server" };
    } else yield { [kind]: true };
  }

  /** Gives the bodies of those that are new. */
  #readMessages({ turns }) {
    const said = turns.filter(({ role, text }) => role !== "assistant" && text.includes(" · msg "));
    const bodies = said
      .flatMap(({ text }) => [...text.matchAll(ENVELOPE)])
      .flatMap(([, id, body]) => (!this.#read.has(id) && this.#read.add(id) ? body : []));
    for (const body of bodies) {
      this.night.note(this.seat, `reads: ${body}`);
      for (const [, id] of body.matchAll(LANDED)) this.#landed.add(id);
      this.#hasNews = true;
      if (!REMINDER.test(body)) continue;
      this.wasReminded = true;
      this.#remindersToIgnore--;
    }
    return bodies;
  }

  *#work() {
    if (this.#remindersToIgnore > 0) return;
    try {
      do {
        this.#hasNews = false;
        yield* (this.seat === REVIEWER ? reviewer : author)(this);
        this.wasReminded &&= this.#hasNews;
      } while (this.#hasNews);
    } catch (error) {
      if (!(error instanceof ToolFailed)) throw error;
      this.night.note(this.seat, `gives up: ${error.message}`);
    }
  }
}

/** The script of the mock model: it plays each seat's role, with the mishaps that the schedule has for its changes. */
export class Agents {
  /** The names of the changes that were taken up. */
  begun = new Set();
  /** Each `conflict` and `clash` that is due, until a change finds a rival on main. */
  rivalries = [];
  /** Each command that needed permission: `{ seat, file, endedAt }`. It makes `file`. */
  prompts = [];
  /** The first error of a role, which has met something that the product should not have told it. */
  failure;

  /** `crash(seat)` kills its agent. */
  constructor({ changes }, { faults, note, marks, crash }) {
    const mishaps = new Map(changes.map(({ name, mishaps }) => [name, new Set(mishaps)]));
    Object.assign(this, { faults, note, marks, crash, mishaps });
    this.bySeat = new Map(SEATS.map((seat) => [seat, new Agent(this, seat)]));
  }

  script = (request) => {
    request.seat = this.#seatOf(request);
    const agent = this.bySeat.get(request.seat);
    if (request.tools.length > 0 || agent?.isFull) {
      return agent?.answer(request).catch((error) => {
        this.failure ??= `the script of ${request.seat} broke: ${error.stack}`;
        throw error;
      });
    }
    this.note(request.seat ?? "someone", `asks on the side: ${JSON.stringify(request.turns.at(-1)).slice(0, 300)}`);
  };

  /** A request for a summary or a title may have no briefing. */
  #seatOf({ body, turns, headers }) {
    if (headers["user-agent"]?.startsWith("claude-cli/")) return SEATS.find((seat) => RUNTIMES[seat] === "claude-code");
    const briefing = JSON.stringify([body.system, turns.filter(({ role }) => /developer|system/.test(role))]);
    const [, seat] = /You are (\S+), a seat in the rig/.exec(briefing) ?? RECIPIENT.exec(turns.at(-1).text) ?? [];
    return seat ?? [...this.bySeat.values()].find(({ isFull }) => isFull)?.seat;
  }
}
