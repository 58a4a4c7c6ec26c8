import { existsSync, readdirSync, rmSync } from "node:fs";
import { createServer, type Server, type Socket } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { RigError } from "../../../../api/errors.js";
import { Choice } from "../../../../api/gen/rigmesh/v1/alerts.js";
import { LIMITS } from "../../../../api/limits.js";
import { sha256 } from "../../../../base/secrets.js";
import { Waiters } from "../../../../base/waiters.js";
import type { Pane } from "../../../../platform/tmux/pane.js";
import type { Prompt } from "../prompt.js";
import { type Asked, type Decision, GIVE_BACK, promptFolder, SOCKET_NAME, TAKEN } from "./protocol.js";

/** How long a new node waits for the prompts that were open under the last. */
const RETURN_MS = 5000;
const TAKE_MS = 10_000;
const ATTACH_CHECK_MS = 500;
const MOST_BYTES = 4 * LIMITS.bodyBytes;

export interface OpenPrompt extends Prompt {
  asked: Asked;
}

/** Any program in the seat may write the line, so it is checked. */
export function parseAsked(line: string): Asked | undefined {
  try {
    const { id, summary, detail, choices, hidden, checkScreen } = JSON.parse(line);
    if (![id, summary, detail].every((field) => typeof field === "string")) return undefined;
    const checked = choices.map((one: Choice) =>
      Choice.fromPartial({
        id: `${one.id}`,
        label: `${one.label}`,
        needsText: !!one.needsText,
        secret: one.secret && true,
      }),
    );
    return { id, summary, detail, choices: checked, hidden, checkScreen };
  } catch {
    return undefined;
  }
}

/** The node's end of `ask`, for one launch of one seat. */
export class PromptListener {
  /** Resolves once the prompts that outlived the last node are back, so that their alerts keep their ids. */
  readonly ready: Promise<void>;
  readonly #open = new Map<Socket, OpenPrompt>();
  readonly #arrivals = new Waiters();
  readonly #server: Server;

  /** Nothing for a launch that cannot ask. */
  static open(home: string, pane: Pane, seat: string, changed: () => void): PromptListener | undefined {
    const folder = promptFolder(home, seat);
    return pane.alive && existsSync(folder) ? new PromptListener(folder, pane, seat, changed) : undefined;
  }

  private constructor(
    private readonly folder: string,
    private readonly pane: Pane,
    private readonly seat: string,
    private readonly changed: () => void,
  ) {
    const path = join(folder, SOCKET_NAME);
    rmSync(path, { force: true });
    const expected = readdirSync(folder);
    // Without the socket, dialogs are still answered by their keys.
    this.#server = createServer((socket) => this.#accept(socket)).on("error", () => {});
    this.#server.listen(path).unref();
    this.ready = this.#awaitReturn(expected);
  }

  /** The oldest, since agents show their dialogs one at a time. */
  get current(): OpenPrompt | undefined {
    return this.#open.values().next().value;
  }

  close(): void {
    this.#server.close();
    for (const socket of this.#open.keys()) socket.destroy();
  }

  async #awaitReturn(ids: string[]): Promise<void> {
    const missing = (): string[] => {
      const back = [...this.#open.values()].map(({ asked }) => asked.id);
      return ids.filter((id) => !back.includes(id) && existsSync(join(this.folder, id)));
    };
    await this.#arrivals.until([""], RETURN_MS, undefined, async () => missing().length === 0 || undefined);
    for (const id of missing()) rmSync(join(this.folder, id), { recursive: true, force: true });
  }

  #accept(socket: Socket): void {
    socket.unref().on("error", () => {});
    socket.on("data", () => socket.bytesRead > MOST_BYTES && socket.destroy());
    socket.on("close", () => this.#open.delete(socket) && this.changed());
    const lines = createInterface(socket).on("error", () => {});
    lines.once("line", (line) => {
      const asked = parseAsked(line);
      if (!asked) return void socket.destroy();
      const taken = new Promise<boolean>((resolve) => {
        lines.once("line", (last) => resolve(last === TAKEN));
        socket.once("close", () => resolve(false));
      });
      const answer = (choice: string, text?: string): Promise<boolean> => this.#decide(socket, { choice, text }, taken);
      const { summary, detail, choices } = asked;
      // The id covers the text, so an answer can reach only the prompt that was shown.
      const id = sha256(line).slice(0, 16);
      this.#open.set(socket, { id, summary: `${this.seat} ${summary}`, detail, choices, asked, answer });
      if (asked.hidden) this.#giveBackOnAttach(socket, () => answer(GIVE_BACK));
      this.#arrivals.notifyAll();
      this.changed();
    });
  }

  async #decide(socket: Socket, decision: Decision, taken: Promise<boolean>): Promise<boolean> {
    if (!this.#open.delete(socket)) return false;
    socket.write(`${JSON.stringify(decision)}\n`);
    let timer: NodeJS.Timeout | undefined;
    const silence = new Promise<never>((_resolve, reject) => {
      const message = `${this.seat} was given the answer, and has not confirmed it.`;
      timer = setTimeout(() => reject(new RigError("timeout", message, `See \`rig capture ${this.seat}\`.`)), TAKE_MS);
    });
    return Promise.race([taken, silence]).finally(() => {
      clearTimeout(timer);
      this.changed();
    });
  }

  #giveBackOnAttach(socket: Socket, giveBack: () => Promise<boolean>): void {
    const check = async (): Promise<void> => {
      if (Number(await this.pane.expand("#{window_active_clients}")) > 0) await giveBack();
    };
    const timer = setInterval(() => check().catch(() => {}), ATTACH_CHECK_MS).unref();
    socket.once("close", () => clearInterval(timer));
  }
}
