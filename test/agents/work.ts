import { expect } from "vitest";
import { mintItemId } from "../../src/api/ids.js";
import { createItem, showItem } from "../support/calls.js";

export const hang = () => new Promise(() => {});

/** One item, which the model claims when it is nudged, and finishes when the node tells it to go on. */
export class Work {
  id = mintItemId();

  /** `steps` are what the model does after its claim. */
  static async give(team, seat, ...steps) {
    const work = new Work(team, seat);
    const input = { id: work.id };
    team.model.when(`Queue handoff: ${work.id}`, () => ({ tool: "rig_queue_claim", input }), ...steps);
    team.model.when(`You hold ${work.id}`, () => ({ tool: "rig_queue_done", input }));
    await createItem(team.client, { id: work.id, destination: seat, body: "Fix the login." });
    return work;
  }

  constructor(team, seat) {
    Object.assign(this, { team, seat, start: team.model.requests.length });
  }

  /** Those since it was given. */
  requests() {
    return this.team.model.requests.slice(this.start);
  }

  /** Each message about it from the node itself that reached the model, as often as one conversation had it. */
  prompts() {
    const envelopes = this.requests().map(({ turns }) =>
      turns
        .flatMap(({ role, text }) =>
          role === "assistant" ? [] : (text.match(/From: rigmesh@.*?\n---\n.*?\n/gs) ?? []),
        )
        .filter((text) => text.includes(this.id)),
    );
    return envelopes.reduce((most, next) => (next.length > most.length ? next : most), []);
  }

  /** It gets done, and the node's prompts were these and no others. */
  async finishesAfter(...phrases) {
    await expect.poll(async () => (await showItem(this.team.client, this.id)).state).toBe("done");
    await this.team.reaches(this.seat, "idle");
    expect(this.prompts()).toEqual(phrases.map((phrase) => expect.stringContaining(phrase)));
  }
}
