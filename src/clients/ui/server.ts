import { randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import type { NodeClient } from "../../api/client/node-client.js";
import { RigError } from "../../api/errors.js";
import { homeFrom } from "../../api/home.js";
import { LIMITS, tooLarge } from "../../api/limits.js";
import { packagePath } from "../../base/programs.js";
import { performAction } from "./actions.js";
import { Feeds } from "./feeds.js";
import { openFile } from "./files.js";
import { HEARTBEAT_MS, splitParams } from "./protocol.js";
import { PageTerminals } from "./terminals.js";

const HEADERS = {
  "Content-Security-Policy": [
    "default-src 'none'",
    ...["script", "style", "img", "connect"].map((kind) => `${kind}-src 'self'`),
    ...["base-uri", "form-action", "frame-ancestors"].map((kind) => `${kind} 'none'`),
    "require-trusted-types-for 'script'",
  ].join("; "),
  "Referrer-Policy": "no-referrer",
  "X-Content-Type-Options": "nosniff",
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Resource-Policy": "same-origin",
  "Cache-Control": "no-store",
};

const ASSETS: Array<[path: string, file: string, type: string]> = [
  ["", "index.html", "text/html"],
  ["app.js", "app.js", "text/javascript"],
  ["app.css", "app.css", "text/css"],
  ["terminal.js", "terminal.js", "text/javascript"],
  ["terminal.css", "terminal.css", "text/css"],
  ["icon.svg", "icon.svg", "image/svg+xml"],
];

/** Percent-encoding can triple a message. */
const MOST_BODY_BYTES = 4 * 2 ** 20;
/** A page names every view that it follows in its request's address, some five for each host. */
const MOST_HEADER_BYTES = 2 ** 18;

function answer(response: ServerResponse, status: number, type: string, body: string | Buffer): void {
  response.writeHead(status, { ...HEADERS, "Content-Type": `${type}; charset=utf-8` }).end(body);
}

/** What follows the token in the address, if the request is the page's own. */
function admit({ url = "", headers: { host, origin } }: IncomingMessage, token: string): string | undefined {
  // Any name but these may be a stranger's that resolves to this machine. The port may be a tunnel's.
  if (!/^(127\.0\.0\.1|localhost):\d+$/.test(host ?? "")) return undefined;
  if (origin !== undefined && origin !== `http://${host}`) return undefined;
  const prefix = Buffer.from(`/${token}/`);
  const given = Buffer.from(url).subarray(0, prefix.length);
  return given.length === prefix.length && timingSafeEqual(given, prefix) ? url.slice(prefix.length) : undefined;
}

/** Server-sent events of two lines each: the query, and its reading. */
function stream(response: ServerResponse, feeds: Feeds, queries: string[]): void {
  response.writeHead(200, { ...HEADERS, "Content-Type": "text/event-stream" }).write("retry: 500\n\n");
  const heartbeat = setInterval(() => response.write("event: alive\ndata:\n\n"), HEARTBEAT_MS);
  response.on("close", () => clearInterval(heartbeat));
  for (const query of new Set(queries)) {
    const stop = feeds.listen(query, (json) => {
      // A page that has stopped reading starts afresh when it reconnects.
      if (response.writableLength > LIMITS.rpcBytes) response.destroy();
      else response.write(`data: ${query}\ndata: ${json}\n\n`);
    });
    response.on("close", stop);
  }
}

async function act(client: NodeClient, self: string, name: string, request: IncomingMessage): Promise<unknown> {
  if (!(Number(request.headers["content-length"]) <= MOST_BODY_BYTES)) throw tooLarge("request", MOST_BODY_BYTES);
  const { params } = splitParams(await text(request));
  return performAction(client, name, { ...params, host: params.host === self ? undefined : params.host });
}

/** Serves on a free port of 127.0.0.1, and resolves to the page's address. Nothing is logged: each path holds the token. */
export async function serve(client: NodeClient, self: string): Promise<string> {
  const token = randomBytes(24).toString("base64url");
  const feeds = new Feeds(client, self);
  const terminals = new PageTerminals(homeFrom(client.env), HEADERS);
  const assets = new Map(
    ASSETS.map(([path, file, type]) => [path, { type, body: readFileSync(packagePath("dist", "ui", file)) }]),
  );

  async function handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const rest = admit(request, token);
    if (rest === undefined) return answer(response, 403, "text/plain", "Open the address that `rig ui` printed.\n");
    const [path = "", query] = rest.split("?");
    if (request.method === "POST") {
      if (path === "terminal") return terminals.handle(rest, request, response);
      return answer(response, 200, "application/json", JSON.stringify(await act(client, self, path, request)));
    }
    if (path === "file") {
      const { headers, pieces } = await openFile(client, splitParams(rest).params);
      return pipeline(pieces, response.writeHead(200, { ...HEADERS, ...headers }));
    }
    if (path === "live") return stream(response, feeds, new URLSearchParams(query).getAll("q"));
    const { type, body } = assets.get(path) ?? {};
    return type && body ? answer(response, 200, type, body) : answer(response, 404, "text/plain", "Not found.\n");
  }

  const server = createServer({ maxHeaderSize: MOST_HEADER_BYTES }, (request, response) =>
    handle(request, response).catch((error) => {
      // An answer that broke off must not look whole.
      if (response.headersSent) response.destroy();
      else answer(response, 400, "application/json", JSON.stringify(RigError.from(error)));
    }),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const address = server.address();
  return `http://127.0.0.1:${typeof address === "object" && address?.port}/${token}/`;
}
