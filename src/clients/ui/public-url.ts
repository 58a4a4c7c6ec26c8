import { mkdirSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { RigError } from "../../api/errors.js";
import { ensureHome } from "../../api/home.js";
import { keptPath, readKept } from "../../api/public-page.js";
import { isLoopback } from "../../base/addresses.js";
import { writeAtomically } from "../../base/write-atomically.js";
import { mintToken } from "./auth.js";

/** It has to fit into a QR code, and into each notification. */
const LONGEST = 200;

function badUrl(why: string): RigError {
  const hint =
    "Give the address that you open in the browser, such as https://box.example.com or https://example.com/rig.";
  return new RigError("invalid_argument", `--public-url ${why}.`, hint);
}

/** Its path always ends with a slash. */
export function parsePublicUrl(text: string): URL {
  const written = text.trim();
  if (!/^https?:\/\/\S+$/i.test(written) || !URL.canParse(written)) throw badUrl("is not an http or https URL");
  const url = new URL(written);
  if (url.username || url.password) throw badUrl("has a user or password, which every notification would show");
  if (/[?#]/.test(written)) throw badUrl("has a query or a fragment");
  if (!/^([\w.-]+|\[[\da-f:]+\])$/.test(url.hostname) || !/^[\w.~%/-]+$/.test(url.pathname))
    throw badUrl("has punctuation that a link or a cookie cannot hold");
  url.pathname = url.pathname.replace(/\/*$/, "/");
  if (url.href.length > LONGEST) throw badUrl(`is longer than ${LONGEST} characters`);
  return url;
}

export function warningsAbout({ protocol, hostname }: URL): string[] {
  if (protocol === "https:" || hostname.endsWith(".localhost") || isLoopback(hostname.replace(/^\[|\]$/g, "")))
    return [];
  return [
    `Traffic to ${hostname} is not encrypted, so whoever is on the way can act as you. Unless it is inside a VPN, give the proxy a certificate and use https, as \`tailscale serve\` does.`,
  ];
}

export function renewToken(home: string): string {
  const [path, token] = [keptPath(home, "token"), mintToken()];
  ensureHome(home);
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeAtomically(path, token);
  return token;
}

/** A file that has been removed or damaged gives way to a new token. */
export function keptToken(home: string): string {
  const token = readKept(home, "token") ?? "";
  return /^[\w-]{32}$/.test(token) ? token : renewToken(home);
}

/** Has notifications link to `url` for as long as this process runs. */
export function announce(home: string, { href }: URL): void {
  const path = keptPath(home, "public-url");
  writeAtomically(path, href);
  process.on("exit", () => readKept(home, "public-url") === href && rmSync(path));
}

/** A browser sends no fragment, so the token is in no proxy's log. */
export function signInLink(publicUrl: string, token: string): string {
  return `${publicUrl}sign-in#${token}`;
}
