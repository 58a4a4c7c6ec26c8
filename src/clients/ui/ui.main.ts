import { watch } from "node:fs";
import { dirname } from "node:path";
import { renderUnicodeCompact } from "uqr";
import type { NodeClient } from "../../api/client/node-client.js";
import { attempt } from "../../api/errors.js";
import { keptPath, readKept } from "../../api/public-page.js";
import { Client } from "../core/client.js";
import { mintToken, PageAuth } from "./auth.js";
import { announce, keptToken, signInLink } from "./public-url.js";
import { serve } from "./server.js";

/** Its light parts are the ones that are drawn. */
export function qrCode(text: string): string {
  return renderUnicodeCompact(text, { border: 2 });
}

/** `self` is the id of the host whose node it is a client of. Resolves to the page's addresses, each with the token. */
export async function serveDashboard(
  self: string,
  { port = 0, publicUrl }: { port?: number | undefined; publicUrl?: URL | undefined },
): Promise<{ url: string; publicUrl?: string }> {
  const client = new Client();
  const { home, env } = client;
  // The page never starts a node that someone has stopped.
  const call: NodeClient["call"] = (method, request, options) =>
    client.call(method, request, { ...options, start: false });
  let token = publicUrl ? keptToken(home) : mintToken();
  const auth = new PageAuth(() => (publicUrl ? keptToken(home) : token), publicUrl);
  const { server, origin } = await serve({ env, call }, self, auth, port);
  const url = `${origin}/${token}/`;
  if (!publicUrl) return { url };

  // A stream or a terminal that the old token opened must not outlive it.
  watch(dirname(keptPath(home, "token")), () => {
    const now = attempt(() => readKept(home, "token"));
    if (now === token) return;
    if (typeof now === "string") token = now;
    server.closeAllConnections();
  });
  announce(home, publicUrl);
  return { url, publicUrl: signInLink(publicUrl.href, token) };
}
