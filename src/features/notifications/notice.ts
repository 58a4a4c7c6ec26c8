import type { Alert } from "../../api/gen/rigmesh/v1/alerts.js";
import { isoTime } from "../../api/rpc.js";
import { byUrgency } from "../../api/severity.js";
import { groupBy } from "../../base/collections.js";
import { sha256 } from "../../base/secrets.js";
import { visible } from "../../base/visible.js";

/** What one request or one run of a command carries: an alert, or a summary in the shape of one. */
export interface Notice extends Alert {
  alerts?: Alert[] | undefined;
  /** Its place on the dashboard, while that has a public address. It holds no token. */
  url?: string | undefined;
}

const BRIEF_LENGTH = 1000;
const LINES_IN_SUMMARY = 10;
const LINE_LENGTH = 160;
/** This much of a detail is shown in every format. A question follows its item's title, and both fit in it. */
const OPENING_LENGTH = 420;
const CUT = "… (cut short)";

/** The longest start of `text` whose characters cost `most` in all, with a mark if that is not all of it. */
export function shorten(text: string, most: number, cost = (character: string): number => character.length): string {
  const room = [...CUT].reduce((left, character) => left - cost(character), most);
  let spent = 0;
  let end = 0;
  for (const character of text) {
    spent += cost(character);
    if (spent > most) return text.slice(0, end) + CUT;
    if (spent <= room) end += character.length;
  }
  return text;
}

export function brief<T extends Alert>(alert: T): T {
  return { ...alert, detail: shorten(alert.detail, BRIEF_LENGTH), body: shorten(alert.body, BRIEF_LENGTH) };
}

/** Something that the notifier itself has to say. */
export function remark(code: string, host: string, summary: string, now: number): Notice {
  const since = isoTime(now);
  return {
    ...{ id: `${code}-${now}`, code, host, subject: "", severity: "info", since, summary, detail: "", choices: [] },
    ...{ kind: "host", at: since, from: "", body: summary, action: "rig inbox" },
  };
}

export function summarize(unsorted: Alert[], host: string, now: number): Notice {
  const alerts = unsorted.toSorted(byUrgency);
  const counts = [...groupBy(alerts, ({ code }) => code)].map(([code, each]) => `${each.length} ${code}`);
  const lines = alerts
    .slice(0, LINES_IN_SUMMARY)
    .map(({ id, host, summary }) => `${id} on ${host}: ${shorten(summary.replace(/\s+/g, " "), LINE_LENGTH)}`);
  if (alerts.length > lines.length) lines.push(`and ${alerts.length - lines.length} more`);
  return {
    ...remark("summary", host, `${alerts.length} alerts need you: ${counts.join(", ")}.`, now),
    id: `summary-${sha256(alerts.map(({ id }) => id).join()).slice(0, 12)}`,
    severity: alerts[0]?.severity ?? "info",
    detail: lines.join("\n"),
    alerts,
  };
}

/** A remark or a summary leads to the first page, which has all that is open. */
export function withLink(notice: Notice, publicUrl: string | undefined): Notice {
  const { host, id, subject } = notice;
  if (!publicUrl) return notice;
  return { ...notice, url: subject ? `${publicUrl}#/alert?${new URLSearchParams({ host, id })}` : publicUrl };
}

export interface Wording {
  title: string;
  body: string;
  /** How to answer. */
  next: string;
}

function bodyOf({ code, summary, detail }: Notice): string {
  if (summary.includes(detail)) return summary;
  const opening = detail.slice(0, Math.max(OPENING_LENGTH, summary.length));
  const words = (text: string): string => text.replace(/\s+/g, " ");
  const repeats = code === "seat.asking" || words(opening).includes(words(summary.replace(/…$/, "")));
  return repeats ? detail : `${summary}\n${detail}`;
}

/** A notice as plain text for a person. */
export function word(notice: Notice): Wording {
  const { id, code, host, subject, from, choices, action } = notice;
  const about = code === "mail" || code === "item.question" ? `from ${from}` : `${subject} on ${host}`.trim();
  const offered = choices.map((choice) => (choice.needsText ? `${choice.id} --text TEXT` : choice.id));
  const plain = (text: string): string => visible(text).toWellFormed().trim();
  return {
    title: shorten(plain(`${subject ? code : "rigmesh"} ${about}`), LINE_LENGTH),
    body: plain(bodyOf(notice)),
    next: shorten(plain(offered.length > 0 ? `rig answer ${id} ${offered.join(" | ")}` : action), LINE_LENGTH),
  };
}
