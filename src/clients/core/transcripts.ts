import { runInNewContext } from "node:vm";
import { messageOf, RigError } from "../../api/errors.js";
import type { Transcript } from "../../api/gen/rigmesh/v1/transcripts.js";
import { TranscriptRpc } from "../../api/services.js";
import { targetOf } from "../../api/targets.js";
import type { Client } from "./client.js";

const SEARCH_MS = 3000;

export interface TranscriptOptions {
  host?: string | undefined;
  /** How many of the last lines, or of the last matches. */
  tail?: number | undefined;
  /** A regular expression. It runs here, so that no pattern can cost the node anything. */
  grep?: string | undefined;
}

function compile(pattern: string): RegExp {
  try {
    return new RegExp(pattern);
  } catch (error) {
    const hint = "To match one of ( ) [ ] { } * + ? . | ^ $ \\ as it is, put a backslash before it.";
    throw new RigError("invalid_argument", `${messageOf(error)}.`, hint);
  }
}

function matching(lines: string[], pattern: RegExp): string[] {
  const search = (): string[] => lines.filter((line) => pattern.test(line));
  try {
    // Only a script's timeout can interrupt a match that backtracks without end.
    return runInNewContext("search()", { search }, { timeout: SEARCH_MS });
  } catch {
    const message = `The search for ${pattern} was stopped after ${SEARCH_MS / 1000} s.`;
    throw new RigError("timeout", message, "Use a simpler pattern, with no repetition inside a repetition.");
  }
}

/** `seat` is `seat@rig` or `seat@rig@host`. */
export async function readTranscript(
  client: Client,
  seat: string,
  options: TranscriptOptions = {},
): Promise<Transcript> {
  const { host, tail, grep } = options;
  const pattern = grep === undefined ? undefined : compile(grep);
  const target = targetOf(seat, host);
  const transcript = await client.call(
    TranscriptRpc.read,
    { seat: target.seat, tail: pattern ? undefined : tail },
    { target },
  );
  if (!pattern) return transcript;
  const found = matching(transcript.content.split("\n"), pattern);
  return { ...transcript, content: found.slice(Math.max(0, found.length - (tail ?? found.length))).join("\n") };
}
