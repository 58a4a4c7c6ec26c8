import type { Transcript, TranscriptEntry } from "../gen/rigmesh/v1/transcripts.js";
import { MIB } from "../limits.js";
import { lastMatches, matches, patternOf } from "./search.js";

/** A client holds no more of a conversation than this. */
const TRANSCRIPT_CHARACTERS = 16 * MIB;

export interface TranscriptQuery {
  tail?: number | undefined;
  grep?: string | undefined;
  entries?: boolean | undefined;
  before?: string | undefined;
}

export type TranscriptResult = Omit<Transcript, "entries"> & { entries?: TranscriptEntry[] };

/** An entry as the lines of a transcript. Its text is indented, so that none can pass for the heading of another. */
export function entryText({ kind, text, at, tool, failed }: TranscriptEntry): string {
  if (kind === "screen") return text;
  if (kind === "notice") return `--- ${text} ---`;
  const heading = [at && `${at.slice(0, 19)}Z`, kind.replace("_", " "), tool, failed && "(failed)"].filter(Boolean);
  return [heading.join(" ").replaceAll("\n", " "), ...text.replace(/^\n+/, "").trimEnd().split("\n")].join("\n  ");
}

export function lastLines(text: string, tail: number | undefined): string {
  if (tail === undefined) return text;
  const lines = text.split("\n");
  return lines.slice(Math.max(0, lines.length - tail)).join("\n");
}

/**
 * Reads pages from the end until it has enough. The search runs here, so that no pattern can cost the node anything.
 * `earlier` is set only where more was wanted than may be held, or where `entries` has more before it.
 */
export async function readTranscript(
  read: (page: Pick<TranscriptQuery, "tail" | "before" | "entries">) => Promise<Transcript>,
  { tail, grep, entries, before }: TranscriptQuery,
): Promise<TranscriptResult> {
  const pattern = grep === undefined ? undefined : patternOf(grep);
  const texts: string[] = [];
  let found: TranscriptEntry[] = [];
  let [wanted, characters] = [tail ?? Number.POSITIVE_INFINITY, 0];
  for (;;) {
    const page = await read({ before, entries, tail: pattern || tail === undefined ? undefined : wanted });
    const { sessionName, host, earlier } = page;
    if (entries) {
      // A peer on an earlier release has only `content` to give.
      const given = page.content ? [{ kind: "screen", text: page.content }] : page.entries;
      const kept = pattern ? matches(given, entryText, pattern) : given;
      found = kept.concat(found);
      wanted -= kept.length;
      characters += kept.reduce((sum, { text }) => sum + text.length, 0);
    } else {
      const text = pattern ? lastMatches(page.content, pattern, wanted) : page.content;
      if (text) texts.unshift(text);
      wanted -= text ? text.split("\n").length : 0;
      characters += text.length;
    }
    before = earlier;
    if (earlier && wanted > 0 && characters < TRANSCRIPT_CHARACTERS) continue;
    if (pattern) found = found.slice(Math.max(0, -wanted));
    const content = (entries ? found.map(entryText) : texts).join("\n");
    const more = earlier && (wanted > 0 || (entries && !pattern)) ? { earlier } : {};
    return { sessionName, host, content, ...(entries && { entries: found }), ...more };
  }
}
