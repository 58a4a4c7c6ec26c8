import { setMaxListeners } from "node:events";
import { createRequire } from "node:module";
import type { Dispatcher } from "undici";
import { messageOf, RigError, systemCode } from "../../api/errors.js";
import { percentDecode } from "../../base/masker.js";
import { programPath } from "../../base/programs.js";
import { VERSION } from "../../base/version.js";
import { certificateHint, tlsOptions } from "./certificates.js";
import { unpack } from "./decode.js";
import {
  badReply,
  basicCredentials,
  describeRequest,
  type HeaderMap,
  type Request,
  type StreamedReply,
} from "./message.js";
import type { Network } from "./network.js";
import { proxyFor } from "./proxy.js";

/** These say how a message is framed, which is the client's business. */
const FRAMING_HEADERS = ["content-length", "transfer-encoding", "keep-alive", "upgrade", "expect"];
const UNTRUSTED = /CERT|SELF_SIGNED|UNABLE_TO_VERIFY|INVALID_CA|UND_ERR_PRX_TLS/;
const NOT_CONNECTED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_PRX_CONN)$/;
/** Made once, as capturing a stack for each connection is a good part of a short request. */
const CLOSED = new Error("the connection was closed");

function loadUndici(): typeof import("./undici.main.js") {
  const bundle = programPath("undici");
  return createRequire(bundle)(bundle);
}

function headersOf({ url, headers }: Request): HeaderMap {
  const authorization = basicCredentials(url);
  const own = Object.entries(headers).filter(([name]) => !FRAMING_HEADERS.includes(name));
  return { "user-agent": `rigmesh/${VERSION}`, ...(authorization && { authorization }), ...Object.fromEntries(own) };
}

/** undici notices an abort only once it has a connection. */
function untilAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal?.reason);
    signal?.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal?.removeEventListener("abort", abort));
    if (signal?.aborted) abort();
  });
}

/**
 * Makes requests for one caller, and keeps their connections until `close`. It has no deadline but the caller's signal,
 * and follows no redirect. For one request with a whole answer, use `send`.
 *
 * A failure is `http_failed`. Its field `unsent` says that the server cannot have seen the request, and `final` that a
 * repeat would fail alike. After an abort it is the signal's reason.
 */
export class HttpClient {
  /** By origin. */
  readonly #dispatchers = new Map<string, Promise<Dispatcher>>();
  readonly #closed = new AbortController();

  constructor(private readonly network: Network) {
    setMaxListeners(0, this.#closed.signal);
  }

  /** Resolves once the answer's headers have come, whatever its status. */
  async open(request: Request, signal?: AbortSignal): Promise<StreamedReply> {
    const { method, url, body } = request;
    const proxy = proxyFor(url, this.network.variables);
    const dispatcher = this.#dispatchers.get(url.origin) ?? this.#connect(url, proxy);
    this.#dispatchers.set(url.origin, dispatcher);
    const target = { origin: url.origin, path: url.pathname + url.search };
    const options = { ...target, method, headers: headersOf(request), body, signal, headersTimeout: 0, bodyTimeout: 0 };
    const response = await untilAborted(
      dispatcher.then((opened) => opened.request(options)),
      signal,
    ).catch((error: unknown) => {
      throw signal?.aborted ? signal.reason : this.#failure(request, proxy, error);
    });
    const { statusCode: status } = response;
    const headers = Object.entries(response.headers).map(([name, value]) => [name, [value].flat().join(", ")]);
    const head = { request, status, ok: status >= 200 && status < 300, headers: Object.fromEntries(headers) };
    // Whoever reads the body gets its error, and an unread body must not throw one at the process.
    response.body.on("error", () => {});
    const discard = (): void => void response.body.destroy();
    async function* received(): AsyncIterableIterator<Buffer> {
      try {
        yield* response.body;
      } catch (error) {
        throw badReply(request, `was cut short (${messageOf(error)})`, "Try again, or check its server.", false);
      }
    }
    async function* unpacked(): AsyncIterable<Buffer> {
      try {
        yield* unpack(head, received());
      } catch (error) {
        throw signal?.aborted ? signal.reason : error;
      } finally {
        discard();
      }
    }
    return { ...head, body: unpacked(), discard };
  }

  /** Ends every connection and request at once. */
  close(): void {
    for (const dispatcher of this.#dispatchers.values())
      dispatcher.then((opened) => opened.destroy(CLOSED)).catch(() => {});
    this.#closed.abort(CLOSED);
  }

  async #connect(url: URL, proxy: URL | undefined): Promise<Dispatcher> {
    this.#closed.signal.throwIfAborted();
    const { Pool, ProxyAgent } = loadUndici();
    const secure = url.protocol === "https:" || proxy?.protocol === "https:";
    // The signal ends a socket that is still connecting, which `destroy` leaves alone.
    const connect = { ...(secure && (await tlsOptions(this.network))), timeout: 0, signal: this.#closed.signal };
    if (!proxy) return new Pool(url.origin, { connect });
    const token = basicCredentials(proxy);
    const user = { username: percentDecode(proxy.username), password: percentDecode(proxy.password) };
    return new ProxyAgent({
      uri: `${proxy.protocol}//${proxy.host}`,
      // Given `proxyTls`, undici would speak TLS to a SOCKS proxy.
      ...(proxy.protocol === "socks5:" ? user : { token, proxyTls: connect }),
      requestTls: connect,
      // Many proxies allow a tunnel only to port 443.
      proxyTunnel: false,
    });
  }

  #failure(request: Request, proxy: URL | undefined, error: unknown): RigError {
    const code = systemCode(error) ?? "";
    const reason = messageOf(error) || code;
    const message = `${describeRequest(request)} failed${proxy ? ` through the proxy ${proxy.host}` : ""} (${reason}).`;
    const fail = (hint: string, fields: { unsent: boolean; final?: boolean }): RigError =>
      new RigError("http_failed", message, hint, fields);
    if (UNTRUSTED.test(code)) return fail(certificateHint(this.network), { unsent: true, final: true });
    const proxyRefused = proxy !== undefined && /^(Proxy|SOCKS5) /.test(reason);
    if (code === "UND_ERR_INVALID_ARG" && !proxyRefused)
      return fail("Correct the request.", { unsent: true, final: true });
    const hint = proxy
      ? `Check the proxy and its password, or add ${request.url.hostname} to NO_PROXY.`
      : "Check the address, and that its server is up.";
    return fail(hint, { unsent: proxyRefused || NOT_CONNECTED.test(code) });
  }
}
