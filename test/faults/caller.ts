import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { AttachmentRpc, QueueRpc } from "../../src/api/services.js";
import { digest } from "../attachments/digest.js";
import { isOutage } from "../support/calls.js";
import { randomStream } from "./random.js";

/** Of the sends, creates and finishes. */
const ODDS_OF_A_FILE = 0.04;
/** Of the files. The others have a few KiB, so that a long run does not fill the disk. */
const ODDS_OF_A_LARGE_FILE = 0.05;

/**
 * One caller, who does one thing at a time. Each operation has a `token`, which is its id, its body or its note, and
 * ends `ok`, `refused` or, if the answer was lost and the call cannot be repeated, `unknown`. A subclass has `actions`,
 * each with its weight.
 */
export class Caller {
  #count = 0;

  constructor(traffic, history, machine, client, label) {
    const host = machine.id;
    Object.assign(this, {
      traffic,
      history,
      client,
      machine,
      host,
      name: `${host}-${label}`,
      seat: `caller-${label}@load`,
    });
    this.random = randomStream(traffic.seed, this.name);
  }

  async run() {
    const mix = this.actions().flatMap(([action, weight]) => Array(weight).fill(action));
    while (!this.traffic.stopped) {
      await this.random.pick(mix).call(this);
      await sleep(this.random.below(70));
    }
  }

  change(seat, id, verb, change) {
    return this.do({ op: verb, seat, id }, QueueRpc.change, (note) => ({ id, verb, note, ...change }));
  }

  async do(fields, method, requestFor) {
    const order = ++this.#count;
    const entry = { token: `${this.name}.${order}`, order, host: this.host, seat: this.seat, ...fields };
    const request = requestFor(entry.token);
    const attaches = ["send", "create", "done"].includes(entry.op) && this.random.chance(ODDS_OF_A_FILE);
    const content =
      attaches && entry.token.repeat(this.random.below(this.random.chance(ODDS_OF_A_LARGE_FILE) ? 100_000 : 500));
    const paths = attaches && [this.machine.write(`files/${entry.token}`, content)];
    if (attaches) entry.file = `${digest(content)}/${entry.token}`;
    let answer = null;
    while (!entry.outcome) {
      try {
        if (paths) request.files ??= (await this.client.call(AttachmentRpc.take, { paths }, { start: false })).files;
        answer = await this.client.call(method, request, { source: entry.seat, start: false });
        entry.outcome = "ok";
      } catch (error) {
        // Only a fault's message is kept: a long run has too many others.
        entry.error = error.code === "internal" ? `${error.code}: ${error.message}` : error.code;
        if (!isOutage(error)) entry.outcome = "refused";
        else if (method.options.idempotencyLevel !== "IDEMPOTENT" || this.traffic.abandoned) entry.outcome = "unknown";
        if (isOutage(error)) await sleep(200);
      }
    }
    const claimed = entry.op === "next" ? answer?.items[0] : entry.op === "claim" && answer;
    if (claimed) Object.assign(entry, { id: claimed.qitemId, attempt: claimed.attempt });
    if (paths) rmSync(paths[0]);
    this.history.push(entry);
    if (entry.outcome !== "unknown") this.traffic.answered++;
    return { token: entry.token, entry, answer };
  }
}
