import { join } from "node:path";
import type {
  CallToolRequest,
  CallToolResult,
  Client,
  ClientOptions,
  Tool,
  Transport,
} from "@modelcontextprotocol/client";
import { messageOf, RigError } from "../../api/errors.js";
import type { Clock } from "../../base/clock.js";
import { parseJson, quoteLongNumbers, stringifyJson, unquoteLongNumbers } from "../../base/json.js";
import { VERSION } from "../../base/version.js";
import type { Channel, ChannelEvents } from "./channel.js";
import { serverFailure } from "./failures.js";
import { httpChannel } from "./http-channel.js";
import { programChannel } from "./program-channel.js";
import { loadSdk } from "./sdk.js";
import type { Server } from "./server.js";
import { ServerLog } from "./server-log.js";

/** Each call has a deadline of its own, so the SDK's is the longest that a timer can wait. */
const NO_TIMEOUT = { timeout: 2 ** 31 - 1 };
/** The first revision without `initialize`. */
const STATELESS_REVISION = "2026-07-28";
/** The server is up by then, so silence means an older one whose refusal had another cause. */
const DISCOVER_MS = 10_000;
const TAIL_CHARACTERS = 500;
const MOST_TOOL_PAGES = 100;

export function launchesIn(folder: string): string {
  return join(folder, "launches");
}

/** Whether the server itself turned `initialize` down, rather than being out of reach, busy or broken. */
function refusesInitialize(error: unknown): boolean {
  const { ProtocolError, SdkHttpError } = loadSdk();
  return (
    error instanceof ProtocolError || (error instanceof SdkHttpError && [400, 404, 405].includes(error.data.status))
  );
}

/** One session with one server. Any number of calls may be in flight on it. */
export class Connection {
  readonly log: ServerLog;
  /** Why it can no longer be used. Calls in flight fail with this. */
  lost: RigError | undefined;
  /** Whether the handshake and the last listing of tools succeeded. */
  ready = false;
  readonly #name: string;
  readonly #channel: Channel;
  readonly #connected: Promise<Client>;
  /** Closing it fails every request in flight. */
  #transport: Transport | undefined;
  #tools: Promise<Tool[]> | undefined;
  #toolsExpireAt = Number.POSITIVE_INFINITY;
  #closing: Promise<void> | undefined;
  #stderrTail = "";

  constructor(
    { name, reach, secrets }: Server,
    folder: string,
    clock: Clock,
    private readonly onLost: () => void,
  ) {
    this.#name = name;
    this.log = new ServerLog(folder, name, clock);
    this.log.hide(secrets);
    this.log.write("connect", "url" in reach ? { origin: reach.url.origin } : { command: reach.command });
    const events: ChannelEvents = {
      stderr: (text) => {
        this.log.writeLines("stderr", text);
        this.#stderrTail = (this.#stderrTail + this.log.masker.text(text)).slice(-TAIL_CHARACTERS);
      },
      lost: (why) => this.#lose(why),
    };
    this.#channel =
      "url" in reach ? httpChannel(reach, events) : programChannel(reach, secrets, launchesIn(folder), events);
    this.#connected = this.#negotiate();
  }

  /** Resolves once the server is ready for calls. */
  tools(): Promise<Tool[]> {
    if (!this.#tools || performance.now() > this.#toolsExpireAt) {
      this.#toolsExpireAt = Number.POSITIVE_INFINITY;
      this.#tools = this.#connected.then((client) => this.#listTools(client));
    }
    return this.#tools;
  }

  /** `tool` is as the server listed it, which says what to repeat in headers. An abort tells the server to stop. */
  async call(params: CallToolRequest["params"], tool: Tool | undefined, signal: AbortSignal): Promise<CallToolResult> {
    const { LOG_LEVEL_META_KEY, SERVER_INFO_META_KEY } = loadSdk();
    const client = await this.#connected;
    // A stateless server logs only for a request that asks it to.
    const logging = client.getProtocolEra() === "modern" && { [LOG_LEVEL_META_KEY]: "debug" };
    const json = quoteLongNumbers(stringifyJson({ ...params, _meta: { ...params._meta, ...logging } }));
    // With no output schema, as the SDK would run the server's patterns on this thread, and fail on any it cannot compile.
    const toolDefinition: Tool = { name: params.name, inputSchema: tool?.inputSchema ?? { type: "object" } };
    const { _meta, ...result } = await client.callTool(JSON.parse(json), { ...NO_TIMEOUT, signal, toolDefinition });
    const own = Object.entries(_meta ?? {}).filter(([key]) => key !== SERVER_INFO_META_KEY);
    return parseJson(
      unquoteLongNumbers(JSON.stringify(own.length > 0 ? { ...result, _meta: Object.fromEntries(own) } : result)),
    );
  }

  failure(what: string): RigError {
    return serverFailure(this.#name, what, this.log.file);
  }

  /** Resolves once no process of the server is left. */
  close(graceful: boolean): Promise<void> {
    this.#closing ??= Promise.resolve().then(async () => {
      this.log.write("close", { reason: this.lost?.message });
      this.lost ??= this.failure("was stopped.");
      await this.#channel.end(graceful);
      await this.#transport?.close();
    });
    return this.#closing;
  }

  /**
   * `initialize` goes first, because older servers may exit or stay silent if anything else does, while a stateless one
   * has to refuse it.
   */
  async #negotiate(): Promise<Client> {
    try {
      return await this.#connect({ mode: "legacy" });
    } catch (refusal) {
      if (this.lost || !refusesInitialize(refusal)) throw refusal;
      return this.#connect({ mode: { pin: STATELESS_REVISION }, probe: { timeoutMs: DISCOVER_MS } }).catch(
        (error: unknown) => {
          throw error instanceof Error && error.cause instanceof RigError ? error.cause : refusal;
        },
      );
    }
  }

  async #connect(versionNegotiation: ClientOptions["versionNegotiation"]): Promise<Client> {
    const client = new (loadSdk().Client)({ name: "rigmesh", version: VERSION }, { versionNegotiation });
    client.onerror = (error) => this.#logError(error);
    client.setNotificationHandler("notifications/message", ({ params: { level, data } }) =>
      this.log.writeLines(
        "log",
        `${level}: ${typeof data === "string" ? data : unquoteLongNumbers(JSON.stringify(data ?? null))}`,
      ),
    );
    client.setNotificationHandler("notifications/tools/list_changed", () => {
      this.#tools = undefined;
    });
    this.#transport = this.#channel.newTransport();
    await client.connect(this.#transport, NO_TIMEOUT);
    return client;
  }

  /** Not the SDK's `listTools`, which asks nothing of a server that forgot to declare the capability. */
  async #listTools(client: Client): Promise<Tool[]> {
    const { ProtocolError, SdkError, SdkErrorCode } = loadSdk();
    const tools: Tool[] = [];
    let ttlMs: unknown;
    try {
      let cursor: string | undefined;
      for (let pages = 0; pages === 0 || (cursor && pages < MOST_TOOL_PAGES); pages++) {
        const page = await client.request({ method: "tools/list", params: { cursor } }, NO_TIMEOUT);
        tools.push(...page.tools);
        cursor = page.nextCursor;
        ttlMs = page.ttlMs;
      }
    } catch (error) {
      // Its tools may work even so. None is then known to be safe to repeat.
      const unusable =
        error instanceof ProtocolError || (error instanceof SdkError && error.code === SdkErrorCode.InvalidResult);
      this.ready = false;
      if (this.lost || !unusable) throw error;
      this.log.writeLines("error", `Its list of tools is of no use: ${messageOf(error)}`);
    }
    // A stateless server does not tell of changes, but says how long its list holds.
    if (typeof ttlMs === "number") this.#toolsExpireAt = performance.now() + ttlMs;
    this.ready = true;
    return tools;
  }

  #lose(why: string | RigError): void {
    if (this.lost) return;
    const stderr = this.#stderrTail.trim();
    this.lost = why instanceof RigError ? why : this.failure(`${why}${stderr ? `: ${stderr}` : "."}`);
    void this.#transport?.close();
    this.onLost();
  }

  #logError(error: Error): void {
    if (this.lost) return;
    // A parser's message quotes a few characters of its input, which may be too few of a secret to be masked.
    const garbled = error instanceof SyntaxError || "issues" in error;
    this.log.writeLines("error", garbled ? "It sent a line that is not an MCP message." : error.message);
  }
}
