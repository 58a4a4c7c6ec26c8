import type { NotifierFormat } from "../../api/vocabulary.js";
import type { UrlDestination } from "./destination.js";
import { type Notice, shorten, word } from "./notice.js";
import { ntfyPost } from "./ntfy.js";

export interface Post {
  url: URL;
  json: unknown;
}

/** `answerable` says whether the notifier's host may answer it. */
type Format = (notice: Notice, destination: UrlDestination, answerable: boolean) => Post;

const ZERO_WIDTH_SPACE = "\u200b";
/** Slack asks for no more, and Discord refuses more. */
const LONGEST = { slack: 4000, discord: 2000 };
const ENTITIES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;" };

/** Services that take Slack's format, such as Mattermost, notify on the bare word. */
function withoutMentions(text: string): string {
  return text.replace(/@(?=(channel|here|everyone|all)\b)/gi, `@${ZERO_WIDTH_SPACE}`);
}

/** The whole notice in at most `most` characters, once `escape` has been applied. */
function chatText(notice: Notice, most: number, escaped: (text: string) => string): string {
  const { title, body, next } = word(notice);
  const [above, below] = [escaped(withoutMentions(title)), escaped(withoutMentions(next))];
  const room = most - above.length - below.length - 2;
  const middle = shorten(withoutMentions(body), room, (character) => escaped(character).length);
  return [above, escaped(middle), below].join("\n");
}

function linkLine({ url }: Notice): string {
  return url ? `\n${url}` : "";
}

/** Mentions and disguised links are written in angle brackets, so none is left once those are escaped. */
const slack: Format = (notice, { url }) => {
  const escaped = (text: string): string => text.replace(/[&<>]/g, (each) => ENTITIES[each] ?? each);
  const link = escaped(linkLine(notice));
  const text = chatText(notice, LONGEST.slack - link.length, escaped) + link;
  return { url: new URL(url), json: { text, mrkdwn: false, unfurl_links: false, unfurl_media: false } };
};

const SUPPRESS_EMBEDS = 4;
const FENCE = "```";

/** Markdown cannot be turned off, so the text is a code block that it cannot close. */
const discord: Format = (notice, destination) => {
  const url = new URL(destination.url);
  // Without this, a message that was not saved is no error.
  url.searchParams.set("wait", "true");
  const link = linkLine(notice);
  const room = LONGEST.discord - 2 * (FENCE.length + 1) - link.length;
  const text = chatText(notice, room, (plain) => plain.replaceAll("`", `\`${ZERO_WIDTH_SPACE}`));
  return {
    url,
    json: { content: [FENCE, text, FENCE].join("\n") + link, allowed_mentions: { parse: [] }, flags: SUPPRESS_EMBEDS },
  };
};

export const FORMATS: Record<NotifierFormat, Format> = {
  json: (notice, { url }) => ({ url: new URL(url), json: notice }),
  ntfy: ntfyPost,
  slack,
  discord,
};
