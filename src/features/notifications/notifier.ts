import { RigError } from "../../api/errors.js";
import { readKept } from "../../api/public-page.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { KEY_FILE } from "../runs/vault.js";
import type { NotifierContext } from "./context.js";
import { checkReplyTopic, deliver } from "./deliver.js";
import type { Destination } from "./destination.js";
import { type Notice, remark, withLink } from "./notice.js";
import { ReplyListener } from "./replies.js";
import { Sender } from "./sender.js";
import { type NotifierRow, notifiers } from "./tables.js";
import { Taps } from "./taps.js";

/** One running notifier. */
export class Notifier {
  readonly #stopping = new AbortController();
  readonly signal = this.#stopping.signal;
  readonly #sender: Sender;
  readonly #answers: { taps: Taps; replies: ReplyListener } | undefined;

  /** `destination` is undefined if the vault's entry cannot be read. */
  constructor(
    readonly context: NotifierContext,
    readonly row: NotifierRow,
    readonly destination: Destination | undefined,
  ) {
    this.#sender = new Sender(this);
    if (destination && destination.format !== "exec" && destination.buttonKey) {
      const taps = new Taps(this, destination.buttonKey);
      this.#answers = { taps, replies: new ReplyListener(this, destination, taps) };
    }
    this.wake();
  }

  get problem(): string | undefined {
    if (!this.destination) return `${this.#unreadable().message} ${this.#unreadable().hint}`;
    return this.row.problem ?? this.#answers?.replies.problem;
  }

  wake(): void {
    this.#sender.schedule.scan();
  }

  /** A tap may have been waiting for this host. */
  hostIsUp(host: string): void {
    this.#answers?.taps.carryOut(host);
  }

  async send(notice: Notice, answerable: boolean): Promise<void> {
    if (!this.destination) throw this.#unreadable();
    const { home, store } = this.context;
    const linked = withLink(notice, readKept(home, "public-url"));
    await deliver(this.destination, linked, answerable, { clock: store.clock, signal: this.signal });
  }

  say(code: string, text: string): Promise<void> {
    return this.send(remark(code, this.context.host, text, this.context.store.clock.now()), false);
  }

  /** A test that gets through also ends the pause after a failure. */
  async test(): Promise<void> {
    const { destination, signal } = this;
    const { store } = this.context;
    await this.say("test", `This is a test of the notifier ${this.row.name}.`);
    await store.write((tx) => this.recordSuccess(tx));
    this.wake();
    this.#answers?.replies.reconnect();
    if (this.#answers && destination?.format === "ntfy")
      await checkReplyTopic(destination, { clock: store.clock, signal });
  }

  recordSuccess(tx: Transaction): void {
    this.update(tx, { failures: 0, problem: null, retryAt: null, lastSentAt: tx.now });
    this.context.alerts.clear(tx, this.row.name, "send");
  }

  update(tx: Transaction, changes: Partial<NotifierRow>): void {
    tx.update(notifiers, this.row.name, changes);
    tx.afterCommit(() => Object.assign(this.row, changes));
  }

  async stop(): Promise<void> {
    this.#stopping.abort(new RigError("canceled", "The notifier was stopped.", "Try again."));
    await Promise.all([this.#sender.schedule.stop(), this.#answers?.replies.stop(), this.#answers?.taps.stop()]);
  }

  #unreadable(): RigError {
    return new RigError(
      "variable_missing",
      `Its URL or command was encrypted with another home's ${KEY_FILE}.`,
      `Copy that file here and restart the node, or run \`rig notify rm ${this.row.name}\` and add it again.`,
    );
  }
}
