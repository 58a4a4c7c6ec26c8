import { BlockList, isIP } from "node:net";
import type { Environment } from "../../api/environment.js";
import { RigError } from "../../api/errors.js";
import { isLoopback } from "../../base/addresses.js";

function variable(env: Environment, name: string): string {
  return (env[name.toLowerCase()] || env[name] || "").trim();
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

/** The proxy that the usual variables name for `url`. Loopback never has one. */
export function proxyFor(url: URL, env: Environment): URL | undefined {
  const name = [url.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY", "ALL_PROXY"].find((each) =>
    variable(env, each),
  );
  const exempt =
    variable(env, "NO_PROXY")
      .toLowerCase()
      .match(/[^\s,]+/g) ?? [];
  if (!name || isLoopback(bareHost(url)) || exempt.some((entry) => covers(entry, url))) return undefined;
  const written = variable(env, name);
  // undici's socks5 leaves names to the proxy, which is what curl calls socks5h.
  const address = written.includes("://") ? written.replace(/^socks(5h)?:/i, "socks5:") : `http://${written}`;
  if (/^(https?|socks5):/i.test(address) && URL.canParse(address)) return new URL(address);
  const hint = `Write it as http://HOST:PORT or socks5://HOST:PORT, or add ${url.hostname} to NO_PROXY.`;
  throw new RigError("http_failed", `${name} is not the address of a proxy.`, hint, { final: true });
}
