import { randomUUID } from "node:crypto";
import { once } from "node:events";
import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from "node:http";
import { RigError } from "../../api/errors.js";
import type { TerminalSize } from "../../api/gen/rigmesh/v1/terminals.js";
import { SeatTerminal } from "../core/terminal.js";
import { type Params, splitParams } from "./protocol.js";
import type { TerminalEvent } from "./terminal-protocol.js";

/** Proxies end a response that is silent for a minute. */
const HEARTBEAT_MS = 15_000;

function sizeIn({ columns, rows }: Params): TerminalSize | undefined {
  if (columns === undefined && rows === undefined) return undefined;
  if ([columns, rows].every((text) => /^\d{1,5}$/.test(text ?? "")))
    return { columns: Number(columns), rows: Number(rows) };
  throw new RigError("invalid_argument", "A terminal's size is two whole numbers.", "Reload the page.");
}

/** The pages' terminals. They use plain requests and an event stream, so any proxy that carries the page carries them. */
export class PageTerminals {
  readonly #open = new Map<string, SeatTerminal>();

  constructor(
    private readonly home: string,
    private readonly headers: OutgoingHttpHeaders,
  ) {}

  /** Answers a POST to `terminal?…` that has been admitted. With an `id` it is input; without, it opens one. */
  async handle(address: string, request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { params } = splitParams(address);
    if (params.id === undefined) return this.#show(params, response);
    const terminal = this.#open.get(params.id);
    if (!terminal) throw new RigError("seat_not_running", "This terminal has closed.", "Open it again.");
    const size = sizeIn(params);
    if (size) await terminal.resize(size);
    for await (const keys of request) await terminal.type(keys);
    response.writeHead(204, this.headers).end();
  }

  async #show(params: Params, response: ServerResponse): Promise<void> {
    const { seat: target = "", host } = params;
    const size = sizeIn(params);
    const terminal = new SeatTerminal(this.home, { target, host, size, type: "xterm-256color", trueColor: true });
    const id = randomUUID();
    this.#open.set(id, terminal);
    const left = new AbortController();
    response.on("close", () => {
      left.abort();
      terminal.close();
    });
    const send = (event: TerminalEvent): boolean => response.write(`data: ${JSON.stringify(event)}\n\n`);
    response.writeHead(200, { ...this.headers, "Content-Type": "text/event-stream" });
    send({ id });
    const heartbeat = setInterval(() => send({}), HEARTBEAT_MS);
    try {
      for await (const data of terminal.screen()) {
        if (!send({ data: data.toString("base64") })) await once(response, "drain", left);
      }
      send({ detached: true });
    } catch (error) {
      send({ failure: RigError.from(error).toJSON() });
    } finally {
      clearInterval(heartbeat);
      this.#open.delete(id);
      response.end();
    }
  }
}
