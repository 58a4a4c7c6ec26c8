import { buttonText } from "./buttons.js";
import type { UrlDestination } from "./destination.js";
import type { Post } from "./formats.js";
import { type Notice, shorten, word } from "./notice.js";

const MOST_BUTTONS = 3;
const LABEL_LENGTH = 40;
/** ntfy takes 4,096 bytes, but cuts a message whose push to a phone, with title and buttons, would pass 4,000. */
const BODY_BYTES = 1800;
/** About what a phone shows of an opened notification. What is below its edge must not be approved unseen. */
const SHOWN_WHOLE = { characters: 600, lines: 12 };
const PRIORITIES: Record<string, number> = { critical: 5, warning: 4, info: 3 };

/** As ntfy's own JSON writes it. */
function pushedBytes(character: string): number {
  return "&<>".includes(character) ? 6 : Buffer.byteLength(JSON.stringify(character)) - 2;
}

function split(written: string): { root: URL; topic: string } {
  const root = new URL(written);
  const [, above = "/", topic = ""] = /^(.*\/)([^/]+)\/?$/.exec(root.pathname) ?? [];
  root.pathname = above;
  return { root, topic };
}

/** Where buttons post. Every reader of the topic sees it, so it has neither the URL's password nor its query. */
export function replyUrl({ url }: UrlDestination): URL {
  const { root, topic } = split(url);
  return new URL(`${root.origin}${root.pathname}${topic}-answers`);
}

/** The reply topic's stream, from after the message `since`. Other parameters of the URL would filter it. */
export function listenUrl(destination: UrlDestination, since: string | null): URL {
  const { username, password, searchParams } = new URL(destination.url);
  const url = Object.assign(new URL(`${replyUrl(destination)}/json`), { username, password });
  for (const auth of searchParams.getAll("auth")) url.searchParams.set("auth", auth);
  url.searchParams.set("since", since ?? "all");
  return url;
}

export function ntfyPost(notice: Notice, destination: UrlDestination, answerable: boolean): Post {
  const { root, topic } = split(destination.url);
  const { title, body, next } = word(notice);
  const shown = shorten(body, BODY_BYTES - (notice.url?.length ?? 0), pushedBytes);
  const whole = shown === body && body.length <= SHOWN_WHOLE.characters && body.split("\n").length <= SHOWN_WHOLE.lines;
  const withheld = notice.code === "seat.asking" && !whole;
  const choices = notice.choices.filter(({ id, needsText }) => !needsText && (!withheld || id === "deny"));
  const key = answerable ? destination.buttonKey : undefined;
  const actions =
    key &&
    choices.slice(0, MOST_BUTTONS).map(({ id, label }) => ({
      action: "http",
      label: shorten(label.toWellFormed(), LABEL_LENGTH) || id,
      url: replyUrl(destination).href,
      body: buttonText(key, { host: notice.host, alertId: notice.id, choice: id }),
      clear: true,
    }));
  const why = key && withheld ? ["This is too long to approve from here."] : [];
  const message = [shown, "", ...why, next].join("\n");
  return {
    url: root,
    json: { topic, title, message, priority: PRIORITIES[notice.severity], actions, click: notice.url },
  };
}
