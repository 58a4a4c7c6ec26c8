import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { MessageRpc, SeatRpc } from "../../src/api/services.js";
import { send } from "../support/calls.js";
import { Host } from "../support/host.js";
import { CLIS, QUIET } from "./clis.js";
import { count } from "./mock-model.js";

/** A host whose user has one agent CLI set up, and a repository, `project`, that it trusts. */
export class Team {
  #sentTo = new Map();

  static async start(runtime, model, env = {}) {
    const host = await Host.start({ env: { ...QUIET, ...env } });
    return new Team(host, runtime, model);
  }

  constructor(host, runtime, model) {
    Object.assign(this, { host, model, client: host.client(), project: join(host.folder, "project") });
    mkdirSync(this.project);
    execFileSync("git", ["init", "-q", this.project]);
    CLIS[runtime].install(host, model.url, this.project);
  }

  /** Gives each seat's change, by its name. */
  async up(...args) {
    const result = await this.host.rig(["up", ...args, "--json"]);
    if (result.code !== 0) throw new Error(`${result.stdout}${result.stderr}\n${await this.screens()}`);
    const changes = [JSON.parse(result.stdout)].flat().flatMap(({ seats }) => seats);
    return Object.fromEntries(changes.map((change) => [change.sessionName, change]));
  }

  async seat(name) {
    const { seats } = await this.client.call(SeatRpc.listSeats, {});
    return seats.find((seat) => seat.canonicalSessionName === name);
  }

  reaches(name, state) {
    return expect.poll(async () => (await this.seat(name)).agentActivity.state).toBe(state);
  }

  async screen(seat) {
    return (await this.client.call(SeatRpc.capture, { seat })).content;
  }

  /** For the report of a failure. */
  async screens() {
    const { seats } = await this.client.call(SeatRpc.listSeats, {});
    const shown = seats.map(
      async ({ canonicalSessionName: name }) => `${name}:\n${await this.screen(name).catch(String)}`,
    );
    return (await Promise.all(shown)).join("\n").replace(/\n[\s\u2500-\u28ff]*\n/g, "\n");
  }

  keys(seat, ...keys) {
    this.host.tmux("send-keys", "-t", `=${seat}:`, ...keys);
  }

  /** Leaves a draft. It is pasted, because Codex takes an Enter soon after fast keys for a line break. */
  async type(seat, text) {
    this.host.tmux("set-buffer", text, ";", "paste-buffer", "-d", "-p", "-t", `=${seat}:`);
    await expect.poll(() => this.screen(seat)).toContain(text);
  }

  /** Gives the message's id as soon as it is stored. */
  async post(seat, text, { client = this.client, ...options } = {}) {
    const { id } = await send(client, seat, text, { waitMs: 0, ...options });
    this.#sentTo.set(id, seat);
    return id;
  }

  /** The same from another seat. Claude Code takes that through its socket, while an operator's words are typed. */
  postAsPeer(seat, text) {
    this.peer ??= this.host.client({ seat: "dev-peer@elsewhere" });
    return this.post(seat, text, { client: this.peer });
  }

  async message(id) {
    const { entries } = await this.client.call(MessageRpc.history, { seat: this.#sentTo.get(id), limit: 20 });
    return entries.find((message) => message.id === id);
  }

  /** The message has its receipt, the model has been told `word` exactly once, and the turn is over. */
  async arrives(seat, id, word) {
    await expect.poll(() => this.message(id)).toMatchObject({ status: "delivered" });
    await expect.poll(() => this.model.latest(word)).toBeDefined();
    await this.reaches(seat, "idle");
    expect(count(this.model.latest(word), word)).toBe(1);
    return this.model.latest(word);
  }

  /** Gives the model's request. */
  async tell(seat, word, text = word) {
    return this.arrives(seat, await this.post(seat, text), word);
  }

  /** Makes the model think about a new prompt until the returned function is called, with its next tool call if any. */
  async occupy(seat, word) {
    let release: (call) => void;
    this.model.when(word, () => new Promise((resolve) => (release = resolve)));
    await this.postAsPeer(seat, word);
    await expect.poll(() => release).toBeDefined();
    await this.reaches(seat, "running");
    return release;
  }

  async destroy() {
    const { rigs } = await this.client.call(SeatRpc.listRigs, {});
    for (const { name } of rigs) await this.client.call(SeatRpc.down, { name });
    await this.host.destroy();
  }
}
