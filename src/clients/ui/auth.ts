import { randomBytes } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { RigError } from "../../api/errors.js";
import { sameSecret, sha256, sign } from "../../base/secrets.js";

/** Browsers keep a cookie no longer. Each visit renews it. */
const COOKIE_SECONDS = 400 * 86_400;
/** All that the public address serves to a browser that has not signed in. */
const OPEN_PATHS = ["sign-in", "sign-in.js", "app.css", "icon.svg"];

export function mintToken(): string {
  return randomBytes(24).toString("base64url");
}

export class Unauthorized extends RigError {
  constructor(message: string, hint: string) {
    super("unauthorized", message, hint);
  }
}

/** Decides which requests are the page's own: by the token in their path or, at the public address, by a cookie. */
export class PageAuth {
  constructor(
    /** Asked at each request, since it can be renewed meanwhile. */
    private readonly token: () => string,
    private readonly publicUrl: URL | undefined,
  ) {}

  /** What follows the page's own address. Throws `Unauthorized` for anyone else's request. */
  admit(request: IncomingMessage): { rest: string; byCookie: boolean } {
    const { url = "", method, headers } = request;
    this.#checkNames(request);
    // Some proxies pass on the path that they serve the page under, and some take it off.
    const base = this.publicUrl?.pathname ?? "/";
    const path = url.slice(url.startsWith(base) ? base.length : 1);
    const prefix = `${this.token()}/`;
    if (sameSecret(path.slice(0, prefix.length), prefix)) return { rest: path.slice(prefix.length), byCookie: false };
    if (!this.publicUrl)
      throw new Unauthorized("This link has no valid token.", "Open the address that `rig ui` printed.");
    // A browser adds the cookie to other pages' requests too, so only ours may change anything.
    const isOwn = method === "GET" || headers.origin === this.publicUrl.origin;
    const byCookie = (headers.cookie ?? "").split(/; */).some((each) => sameSecret(each, this.#pair()));
    const isOpen = method === "GET" ? OPEN_PATHS.includes(path) : path === "sign-in";
    if (isOwn && (byCookie || isOpen)) return { rest: path, byCookie };
    throw notSignedIn();
  }

  /** Whether it asks for the public address without its last slash, from where the page's own links would lead astray. */
  lacksSlash({ url }: IncomingMessage): boolean {
    return `${url}/` === this.publicUrl?.pathname;
  }

  /** The `Set-Cookie` for a browser that has shown `token`. It is Lax, or a link in a notification would come without it. */
  cookieFor(token = this.token()): string {
    if (!this.publicUrl || !sameSecret(token, this.token())) throw notSignedIn();
    const { pathname, protocol } = this.publicUrl;
    const secure = protocol === "https:" ? "; Secure" : "";
    return `${this.#pair()}; Path=${pathname}; Max-Age=${COOKIE_SECONDS}; HttpOnly; SameSite=Lax${secure}`;
  }

  /** Named for the address, since the ports of one name share their cookies. */
  #pair(): string {
    const address = this.publicUrl?.href ?? "";
    return `rigmesh-${sha256(address).slice(0, 8)}=${sign(this.token(), [address])}`;
  }

  #checkNames({ headers: { host = "", origin } }: IncomingMessage): void {
    // Any other name may be a stranger's that resolves to this machine. The port may be a tunnel's, or dropped by a proxy.
    const name = host.toLowerCase().replace(/:\d+$/, "");
    const isLocal = ["127.0.0.1", "localhost"].includes(name);
    const origins = [undefined, this.publicUrl?.origin, isLocal && `http://${host}`];
    if ((isLocal || name === this.publicUrl?.hostname) && origins.includes(origin)) return;
    throw new Unauthorized(
      "The dashboard is not served at this address.",
      "Behind a proxy, give `rig ui` the address as --public-url, and have the proxy pass on the Host header.",
    );
  }
}

function notSignedIn(): RigError {
  return new Unauthorized(
    "This browser is not signed in, or the token has been renewed.",
    "Scan the QR code that `rig ui` printed, or open its link, in this browser.",
  );
}
