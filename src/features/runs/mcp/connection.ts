import { join } from "node:path";
import type { Client } from "@modelcontextprotocol/sdk/client/index.js";
import type { CallToolRequest, CallToolResult, Tool } from "@modelcontextprotocol/sdk/types.js";
import { messageOf, RigError } from "../../../api/errors.js";
import { VERSION } from "../../../base/version.js";
import { asText } from "../../../platform/templates/pieces.js";
import { LONGEST_WAIT_SEC } from "../project.js";
import type { Channel, ChannelEvents } from "./channel.js";
import { serverFailure } from "./failures.js";
import { httpChannel } from "./http-channel.js";
import { programChannel } from "./program-channel.js";
import { loadSdk } from "./sdk.js";
import type { Server } from "./server.js";
import { ServerLog } from "./server-log.js";

/** Each call keeps its own time, so the SDK's minute must never strike. */
const UNTIMED = { timeout: LONGEST_WAIT_SEC * 1000 };
const PING_MS = 5000;
const TAIL_CHARACTERS = 500;
const MOST_TOOL_PAGES = 100;

export function launchesIn(folder: string): string {
  return join(folder, "launches");
}

/** One session with one server. Any number of calls may be in flight on it. */
export class Connection {
  readonly log: ServerLog;
  /** Why it can no longer be used. Calls in flight fail with this. */
  lost: RigError | undefined;
  /** Whether the server has finished its greeting and been asked for its tools. */
  answered = false;
  readonly #name: string;
  readonly #client: Client;
  readonly #channel: Channel;
  readonly #ready: Promise<void>;
  #tools: Promise<Tool[]> | undefined;
  #closing: Promise<void> | undefined;
  #lastWords = "";
  #probing = false;

  constructor(
    { name, reach, secrets }: Server,
    folder: string,
    private readonly onLost: () => void,
  ) {
    const sdk = loadSdk();
    this.#name = name;
    this.log = new ServerLog(folder, name);
    this.log.hide(secrets);
    this.log.write("connect", "url" in reach ? { origin: reach.url.origin } : { command: reach.command });
    const events: ChannelEvents = {
      said: (text) => {
        this.log.said("stderr", text);
        this.#lastWords = (this.#lastWords + this.log.masker.text(text)).slice(-TAIL_CHARACTERS);
      },
      lost: (why) => this.#lose(why),
    };
    this.#channel =
      "url" in reach ? httpChannel(reach, events) : programChannel(reach, secrets, launchesIn(folder), events);
    this.#client = new sdk.Client({ name: "rigmesh", version: VERSION });
    this.#client.onerror = (error) => this.#noteError(error);
    this.#client.setNotificationHandler(sdk.LoggingMessageNotificationSchema, ({ params }) =>
      this.log.said("log", `${params.level}: ${asText(params.data)}`),
    );
    this.#client.setNotificationHandler(sdk.ToolListChangedNotificationSchema, () => {
      this.#tools = undefined;
    });
    this.#ready = new Promise((resolve, reject) => {
      // The greeting's last message would wait for ever on the pipe of a server that has gone.
      this.#client.onclose = () => this.lost && reject(this.lost);
      this.#client.connect(this.#channel.transport, UNTIMED).then(resolve, reject);
    });
  }

  /** Resolves once the server is ready for calls. */
  tools(): Promise<Tool[]> {
    this.#tools ??= this.#ready.then(() => {
      this.answered = false;
      return this.#listTools();
    });
    return this.#tools;
  }

  /** An abort tells the server to stop working on it. */
  call(params: CallToolRequest["params"], signal: AbortSignal): Promise<CallToolResult> {
    return this.#client.request({ method: "tools/call", params }, loadSdk().CallToolResultSchema, {
      ...UNTIMED,
      signal,
    });
  }

  failure(what: string): RigError {
    return serverFailure(this.#name, what, this.log.file);
  }

  /** Resolves once no process of the server is left. */
  close(politely: boolean): Promise<void> {
    this.#closing ??= Promise.resolve().then(async () => {
      this.log.write("close", { reason: this.lost?.message });
      this.lost ??= this.failure("was stopped.");
      await this.#channel.end(politely);
      await this.#client.close();
    });
    return this.#closing;
  }

  /** Not the SDK's `listTools`, which compiles every tool's output schema and fails on the first that it cannot. */
  async #listTools(): Promise<Tool[]> {
    const { ListToolsResultSchema, McpError } = loadSdk();
    const tools: Tool[] = [];
    try {
      let cursor: string | undefined;
      for (let pages = 0; pages === 0 || (cursor && pages < MOST_TOOL_PAGES); pages++) {
        const page = await this.#client.request(
          { method: "tools/list", params: { cursor } },
          ListToolsResultSchema,
          UNTIMED,
        );
        tools.push(...page.tools);
        cursor = page.nextCursor;
      }
    } catch (error) {
      // Its tools may work even so. None is then known to be safe to repeat.
      const unusable = error instanceof McpError || (error instanceof Error && "issues" in error);
      if (this.lost || !unusable) throw error;
      this.log.said("error", `Its list of tools is of no use: ${messageOf(error)}`);
    }
    this.answered = true;
    return tools;
  }

  #lose(why: string | RigError): void {
    if (this.lost) return;
    const words = this.#lastWords.trim();
    this.lost = why instanceof RigError ? why : this.failure(`${why}${words ? `: ${words}` : "."}`);
    void this.#client.close();
    this.onLost();
  }

  #noteError(error: Error): void {
    if (this.lost) return;
    // A parser's message quotes a few characters of its input, which may be too few of a secret to be masked.
    const garbled = error instanceof SyntaxError || "issues" in error;
    this.log.said("error", garbled ? "It sent a line that is not an MCP message." : error.message);
    if (error.message.startsWith("SSE stream disconnected")) void this.#probe();
  }

  /** When a stream breaks the SDK leaves its call waiting, in case it can be resumed. With a dead server it cannot. */
  async #probe(): Promise<void> {
    if (this.#probing) return;
    this.#probing = true;
    await this.#client.ping({ timeout: PING_MS }).catch(() => this.#lose("lost the connection"));
    this.#probing = false;
  }
}
