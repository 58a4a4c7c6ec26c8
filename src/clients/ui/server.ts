import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import type { NodeClient } from "../../api/client/node-client.js";
import { RigError } from "../../api/errors.js";
import { homeFrom } from "../../api/home.js";
import { LIMITS, tooLarge } from "../../api/limits.js";
import { packagePath } from "../../base/programs.js";
import { performAction } from "./actions.js";
import { type PageAuth, Unauthorized } from "./auth.js";
import { Feeds } from "./feeds.js";
import { openFile } from "./files.js";
import { HEARTBEAT_MS, MOST_UPLOAD_BYTES, type Outcome, splitParams } from "./protocol.js";
import { PageTerminals } from "./terminals.js";
import { hasUploads, withUploads } from "./uploads.js";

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
  // A proxy that buffered or compressed a stream would hold back its events.
  "Cache-Control": "no-store, no-transform",
  "X-Accel-Buffering": "no",
};

const ASSETS: Array<[path: string, file: string, type: string]> = [
  ["", "index.html", "text/html"],
  ["app.js", "app.js", "text/javascript"],
  ["app.css", "app.css", "text/css"],
  ["terminal.js", "terminal.js", "text/javascript"],
  ["terminal.css", "terminal.css", "text/css"],
  ["sign-in", "sign-in.html", "text/html"],
  ["sign-in.js", "sign-in.js", "text/javascript"],
  ["icon.svg", "icon.svg", "image/svg+xml"],
];

/** Percent-encoding can triple a message. */
const MOST_BODY_BYTES = 4 * 2 ** 20;
const MOST_TOKEN_BYTES = 1024;
/** A page names every view that it follows in its request's address, some five for each host. */
const MOST_HEADER_BYTES = 2 ** 18;

function answer(response: ServerResponse, status: number, type: string, body: string | Buffer): void {
  response.writeHead(status, { ...HEADERS, "Content-Type": `${type}; charset=utf-8` }).end(body);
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

function bodyOf(request: IncomingMessage, mostBytes: number): Promise<Buffer> {
  if (!(Number(request.headers["content-length"]) <= mostBytes)) throw tooLarge("request", mostBytes);
  return buffer(request);
}

async function act(client: NodeClient, self: string, name: string, request: IncomingMessage): Promise<Outcome> {
  const perform = (query: string, paths: string[]): Promise<Outcome> => {
    const { params } = splitParams(query);
    return performAction(client, name, { ...params, host: params.host === self ? undefined : params.host }, paths);
  };
  if (!hasUploads(request)) return perform(String(await bodyOf(request, MOST_BODY_BYTES)), []);
  return withUploads(request, await bodyOf(request, MOST_BODY_BYTES + MOST_UPLOAD_BYTES), perform);
}

function refuse(request: IncomingMessage, response: ServerResponse, error: RigError): void {
  // An answer that broke off must not look whole.
  if (response.headersSent) response.destroy();
  else if (!(error instanceof Unauthorized)) answer(response, 400, "application/json", JSON.stringify(error));
  else if (request.method === "POST") answer(response, 403, "application/json", JSON.stringify(error));
  else answer(response, 403, "text/plain", `${error.message} ${error.hint}\n`);
}

/** Serves on 127.0.0.1, with `port` 0 on a free one. Nothing is logged, since a path may hold the token. */
export async function serve(
  client: NodeClient,
  self: string,
  auth: PageAuth,
  port: number,
): Promise<{ server: Server; origin: string }> {
  const server = createServer({ maxHeaderSize: MOST_HEADER_BYTES });
  await once(server.listen(port, "127.0.0.1"), "listening");
  const feeds = new Feeds(client, self);
  const terminals = new PageTerminals(homeFrom(client.env), HEADERS);
  const assets = new Map(
    ASSETS.map(([path, file, type]) => [path, { type, body: readFileSync(packagePath("dist", "ui", file)) }]),
  );

  async function handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (auth.lacksSlash(request))
      return void response.writeHead(307, { ...HEADERS, Location: `${request.url}/` }).end();
    const { rest, byCookie } = auth.admit(request);
    const [path = "", query] = rest.split("?");
    if (byCookie && path === "") response.setHeader("Set-Cookie", auth.cookieFor());
    if (request.method === "POST") {
      if (path === "sign-in") {
        const cookie = auth.cookieFor(String(await bodyOf(request, MOST_TOKEN_BYTES)));
        return void response.writeHead(204, { ...HEADERS, "Set-Cookie": cookie }).end();
      }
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

  server.on("request", (request, response) =>
    handle(request, response).catch((error) => refuse(request, response, RigError.from(error))),
  );
  const address = server.address();
  return { server, origin: `http://127.0.0.1:${typeof address === "object" && address?.port}` };
}
