import { RigError } from "../../api/errors.js";
import { MIB } from "../../api/limits.js";
import { ensure } from "../../base/collections.js";
import { parseJson, stringifyJson } from "../../base/json.js";
import { NotReady } from "../../base/not-ready.js";
import { sha256 } from "../../base/secrets.js";
import { type Job, withDeadline } from "./deadline.js";
import { type JobOutcome, JobThread } from "./job-thread.js";

/** The longest that users' code may hold the node's thread. Nearly all of it needs far less. */
const INLINE_MS = 25;
/** An outcome outlasts the write that is run again to fetch it, also when that write has more slow code in it. */
const KEEP_MS = 30_000;
const MOST_THREADS = 4;
/** Past this, an outcome is forgotten a second after it has been read. */
const KEPT_CHARACTERS = 64 * MIB;

/** Source that has overrun `INLINE_MS` lately, and so goes straight to a thread. */
interface SlowSource {
  /** By the digest of the input: the outcome's JSON, or the wait for it. */
  outcomes: Map<string, string | Promise<void>>;
  thread: JobThread;
  forget: NodeJS.Timeout;
}

const slow = new Map<string, SlowSource>();
const threads = new Map<number, JobThread>();
let lastThread = 0;
let keptCharacters = 0;

function markSlow(source: string): SlowSource {
  const entry: SlowSource = {
    outcomes: new Map(),
    thread: ensure(threads, ++lastThread % MOST_THREADS, () => new JobThread()),
    forget: setTimeout(() => {
      if ([...entry.outcomes.values()].every((outcome) => typeof outcome === "string")) slow.delete(source);
      else entry.forget.refresh();
    }, KEEP_MS).unref(),
  };
  slow.set(source, entry);
  return entry;
}

function dropOutcome(outcomes: SlowSource["outcomes"], key: string): void {
  const json = outcomes.get(key);
  if (typeof json !== "string") return;
  outcomes.delete(key);
  keptCharacters -= json.length;
}

/**
 * Runs users' code, whose text is `source`, without letting it hold up the node. If it is slow it goes on in another
 * thread, and this throws `NotReady`: call again, with the same input, when that is ready.
 */
export function runBounded<Input, Output>(job: Job<Input, Output>, source: string, input: Input): Output {
  let entry = slow.get(source);
  if (!entry) {
    job.load();
    const quick = withDeadline(INLINE_MS, () => job.run(input));
    if (quick) return quick.value;
    entry = markSlow(source);
  }
  const { outcomes, thread, forget } = entry;
  const inputJson = stringifyJson(input);
  const key = sha256(inputJson);
  const known = ensure(outcomes, key, async () => {
    const json = await thread.run(job.name, inputJson);
    outcomes.set(key, json);
    keptCharacters += json.length;
    forget.refresh();
    setTimeout(dropOutcome, KEEP_MS, outcomes, key).unref();
  });
  if (typeof known !== "string") throw new NotReady(known);
  // Not at once, since the write that reads it may be run again.
  if (keptCharacters > KEPT_CHARACTERS) setTimeout(dropOutcome, 1000, outcomes, key).unref();
  const outcome = parseJson<JobOutcome<Output>>(known);
  if ("failure" in outcome) throw RigError.parse(JSON.stringify(outcome.failure));
  return outcome.value;
}
