import type { ClientRequest, RequestOptions } from "node:http";
import { BlockList, isIP, type Socket } from "node:net";
import type { Environment } from "../../../api/environment.js";
import { stepFailure } from "../../../api/runs.js";
import { isLoopback } from "../../../base/addresses.js";
import { percentDecode } from "../../../base/masker.js";

function variable(env: Environment, name: string): string {
  return env[name] || env[name.toUpperCase()] || "";
}

function bareHost({ hostname }: URL): string {
  return hostname.replace(/^\[|\]$/g, "");
}

function portOf({ port, protocol }: URL): string {
  return port || (protocol === "https:" ? "443" : "80");
}

/** An entry of `no_proxy`: `*`, a range of addresses, or a host and all under it, with or without a port. */
function covers(entry: string, url: URL): boolean {
  const host = bareHost(url);
  const [, network = "", bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  const family = isIP(host);
  if (family && isIP(network) === family && Number(bits) <= (family === 4 ? 32 : 128)) {
    const range = new BlockList();
    const type = family === 4 ? "ipv4" : "ipv6";
    range.addSubnet(network, Number(bits), type);
    return range.check(host, type);
  }
  const suffix = `.${entry.replace(/^\*?\./, "")}`;
  return (
    entry === "*" || [host, url.hostname, `${url.hostname}:${portOf(url)}`].some((name) => `.${name}`.endsWith(suffix))
  );
}

/** The proxy that the usual variables name for `url`. This machine's own addresses never have one. */
export function proxyFor(url: URL, env: Environment): URL | undefined {
  const name = url.protocol === "https:" ? "https_proxy" : "http_proxy";
  const written = variable(env, name).trim();
  const exempt =
    variable(env, "no_proxy")
      .toLowerCase()
      .match(/[^\s,]+/g) ?? [];
  if (!written || isLoopback(bareHost(url)) || exempt.some((entry) => covers(entry, url))) return undefined;
  const address = written.includes("://") ? written : `http://${written}`;
  if (/^https?:/i.test(address) && URL.canParse(address)) return new URL(address);
  const hint = `Write it as http://HOST:PORT, or add ${url.hostname} to NO_PROXY.`;
  throw stepFailure(`${name.toUpperCase()} is not the address of an HTTP proxy.`, hint, { final: true });
}

async function open(url: URL, options: RequestOptions): Promise<ClientRequest> {
  const { request } = await (url.protocol === "https:" ? import("node:https") : import("node:http"));
  return request(url, options);
}

function basic({ username, password }: URL, header: string): Record<string, string> {
  const user = `${percentDecode(username)}:${percentDecode(password)}`;
  return user === ":" ? {} : { [header]: `Basic ${Buffer.from(user).toString("base64")}` };
}

type Options = Pick<RequestOptions, "method" | "signal"> & { headers: Record<string, string> };

/** A connection of its own: on a reused one, a failure does not say whether the request was read. */
export async function openRequest(url: URL, env: Environment, options: Options): Promise<ClientRequest> {
  const proxy = proxyFor(url, env);
  if (!proxy) return open(url, { ...options, agent: false });
  const toProxy = (path: string, more: Options): Promise<ClientRequest> =>
    open(new URL(proxy.origin), {
      ...more,
      path,
      agent: false,
      // Or the proxy's certificate would be checked against the Host header.
      ...{ servername: isIP(bareHost(proxy)) ? "" : proxy.hostname },
      headers: { host: url.host, ...more.headers, ...basic(proxy, "proxy-authorization") },
    });
  if (url.protocol === "http:") {
    const headers = { ...basic(url, "authorization"), ...options.headers };
    return toProxy(url.origin + url.pathname + url.search, { ...options, headers });
  }

  const { connect } = await import("node:tls");
  const target = `${url.hostname}:${portOf(url)}`;
  const tunnel = await toProxy(target, { method: "CONNECT", signal: options.signal, headers: { host: target } });
  const socket = await new Promise<Socket>((resolve, reject) => {
    tunnel.on("error", reject).on("connect", ({ statusCode }, opened) => {
      if (statusCode === 200) return resolve(opened);
      opened.destroy();
      reject(new Error(`the proxy ${proxy.host} answered ${statusCode}`));
    });
    tunnel.end();
  });
  const host = bareHost(url);
  const createConnection = () => connect({ socket, host, servername: isIP(host) ? undefined : host });
  return open(url, { ...options, defaultPort: 443, createConnection });
}
