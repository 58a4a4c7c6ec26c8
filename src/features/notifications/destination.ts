import { randomBytes } from "node:crypto";
import { basename } from "node:path";
import { withoutCallerContext } from "../../api/caller-environment.js";
import { type Environment, NODE_SECRETS, withoutVariables } from "../../api/environment.js";
import { oneOf, RigError } from "../../api/errors.js";
import type { AddNotifierRequest } from "../../api/gen/rigmesh/v1/notify.js";
import { LIMITS } from "../../api/limits.js";
import { NOTIFIER_FORMATS, type NotifierFormat } from "../../api/vocabulary.js";
import { percentDecode, secretsIn, urlPasswords } from "../../base/masker.js";
import { type Network, networkOf } from "../../platform/http/network.js";

export interface UrlDestination {
  format: NotifierFormat;
  url: string;
  network: Network;
  /** Signs its buttons. Only a notifier with `--answers` has one. */
  buttonKey: string | undefined;
}

export interface CommandDestination {
  format: "exec";
  command: string;
  directory: string;
  env: Environment;
}

/** Where a notifier sends. All of it may be secret, so it is stored only in the vault, and no message repeats it. */
export type Destination = UrlDestination | CommandDestination;

const SERVICES: Array<[RegExp, NotifierFormat]> = [
  [/^hooks\.slack(-gov)?\.com$/, "slack"],
  [/(^|\.)discord(app)?\.com$/, "discord"],
  [/^ntfy\./, "ntfy"],
];
/** ntfy allows 64 characters, and the reply topic adds 8. */
const TOPIC = { plain: /\/[\w-]{1,64}\/?$/, withAnswers: /\/[\w-]{1,56}\/?$/ };
/** A shorter part of a URL is more likely a word such as `webhooks` than a token. */
const SHORTEST_TOKEN = 12;

function refuse(message: string, hint: string): never {
  throw new RigError("invalid_argument", message, hint);
}

function checkUrl(written: string): URL {
  const text = written.trim();
  const url = /^https?:\/\/[^\s/]\S*$/i.test(text) && URL.canParse(text) ? new URL(text) : undefined;
  if (!url) refuse("That is not an HTTP or HTTPS address.", "Give the whole URL, as in https://example.com/hook.");
  if (url.href.includes("#")) refuse("The URL has a #, and what follows one is never sent.", "Write it as %23.");
  return url;
}

/** Checks what was given to `add`. A request with no folder came from another host, and gets the node's variables. */
export function destinationOf(request: AddNotifierRequest, home: string): Destination {
  const { url: written, exec: command, answers, directory = home } = request;
  if ((written === undefined) === (command === undefined))
    refuse("A notifier needs one place to send to.", "Give either --url URL or --exec COMMAND.");
  if ((written ?? command ?? "").length > LIMITS.notifierLength) {
    const message = `The URL or command is over the limit of ${LIMITS.notifierLength} characters.`;
    throw new RigError("limit_exceeded", message, "Use a script with --exec.", { limit: LIMITS.notifierLength });
  }
  const env = withoutVariables(withoutCallerContext(request.directory ? request.env : process.env), NODE_SECRETS);
  if (command !== undefined) {
    if (request.format !== undefined || answers)
      refuse("--format and --answers go with --url.", "Leave them out: a command gets the alert as JSON.");
    if (command.trim() === "" || command.includes("\0"))
      refuse("That is not a command.", "Give --exec a shell command.");
    return { format: "exec", command, directory, env };
  }
  const url = checkUrl(written ?? "");
  const usual = SERVICES.find(([server]) => server.test(url.hostname))?.[1] ?? "json";
  const format = oneOf("format", request.format ?? usual, NOTIFIER_FORMATS);
  if (answers && format !== "ntfy") refuse("Only ntfy has buttons.", "Add --format ntfy, or leave out --answers.");
  if (format === "ntfy" && !(answers ? TOPIC.withAnswers : TOPIC.plain).test(url.pathname)) {
    const hint = `End it with a topic of up to ${answers ? 56 : 64} letters, digits, "-" and "_".`;
    refuse("The URL names no ntfy topic.", hint);
  }
  const buttonKey = answers ? randomBytes(32).toString("hex") : undefined;
  return { format, url: url.href, network: networkOf(env, [directory]), buttonKey };
}

/** What may be shown of it. */
export function describeDestination(destination: Destination): string {
  if (destination.format !== "exec") return `${new URL(destination.url).origin}/…`;
  const [, program, rest] = /^\s*([\w./~-]+)(\s+\S|\s*$)/.exec(destination.command) ?? [];
  return program ? `${basename(program)}${rest?.trim() ? " …" : ""}` : "a command";
}

export function urlsOf(destination: Destination): URL[] {
  const written = destination.format === "exec" ? destination.command.match(/https?:\/\/[^\s"']+/g) : [destination.url];
  return (written ?? []).flatMap((text) => (URL.canParse(text) ? new URL(text) : []));
}

export function secretsOf(destination: Destination): string[] {
  const inUrls = urlsOf(destination).flatMap(({ href, pathname, searchParams }) => [
    href,
    ...urlPasswords(href),
    ...[...pathname.split("/").map(percentDecode), ...searchParams.values()].filter(
      (part) => part.length >= SHORTEST_TOKEN,
    ),
  ]);
  return [...inUrls, ...secretsIn(destination.format === "exec" ? destination.env : destination.network.variables)];
}
