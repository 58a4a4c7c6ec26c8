import { randomStream } from "../faults/random.js";

/** Where in a change's life each may strike: before its author writes, submits or closes it, or in its review. */
const STEPS = {
  forget: ["write", "submit", "close", "review"],
  crash: ["write", "submit", "close", "review"],
  hang: ["write", "submit", "review"],
  limit: ["write", "submit", "review"],
  prompt: ["write", "submit", "review"],
  question: ["write"],
  conflict: ["write"],
  clash: ["write"],
  rejection: ["review"],
};
/** These take longer, so the first round has none. */
const LATER_STEPS = {
  neglect: ["write", "submit", "close", "review"],
  "long limit": ["write", "submit", "review"],
  "model error": ["write", "submit", "close", "review"],
  "full context": ["submit", "close", "review"],
};
const OUTAGES = ["kill", "cut", "move", "sleep"];
const CHANGES_PER_ROUND = 25;

export const FEWEST_CHANGES = 10;

/** The members that write changes. */
export const AUTHORS = ["impl", "web", "cli"];

/**
 * What a seed decides: each change with its author and mishaps, and the outages, each of which begins once `after`
 * changes have been taken up. Every round has each kind of fault.
 */
export function planNight(seed, size) {
  const random = randomStream(seed, "night");
  const authors = [];
  while (authors.length < size) authors.push(...random.shuffle(["impl", ...AUTHORS]));
  const changes = authors
    .slice(0, size)
    .map((author, at) => ({ name: `change-${String(at + 1).padStart(3, "0")}`, author, mishaps: [] }));
  // Nobody answers this prompt, so its seat works no more, and another replica must be there for its pool.
  const last = Object.assign(changes.at(-1), { author: "impl" });
  last.mishaps.push({ kind: "prompt", step: "write", ignored: true });
  const [abandoned, ...others] = random.shuffle(changes.slice(0, -1));
  abandoned.mishaps.push({ kind: "question", step: "write", ignored: true });
  others.sort((a, b) => changes.indexOf(a) - changes.indexOf(b));

  const outages = [];
  const rounds = Math.ceil(size / CHANGES_PER_ROUND);
  for (let round = 0; round < rounds; round++) {
    const share = others.filter((_, at) => Math.floor((at * rounds) / others.length) === round);
    const kinds = Object.entries({ ...STEPS, ...(round > 0 && LATER_STEPS) });
    for (const [kind, steps] of kinds) {
      // These wait for a change that finds something new on main, so they must not come last.
      const among = kind === "conflict" || kind === "clash" ? share.slice(0, share.length / 2) : share;
      random.pick(among).mishaps.push({ kind, step: random.pick(steps) });
    }
    for (const kind of [...OUTAGES, "kill"]) {
      const after = 1 + Math.floor((round * size) / rounds) + random.below(Math.floor((0.6 * size) / rounds));
      outages.push({
        kind,
        round,
        after,
        pauseMs: random.below(1500),
        ms: 300 + random.below(2000),
        pick: random.below(60),
      });
    }
  }
  return { changes, outages: outages.sort((a, b) => a.after - b.after) };
}

export function kindsOf({ changes, outages }) {
  return [...new Set([...changes.flatMap(({ mishaps }) => mishaps), ...outages].map(({ kind }) => kind))];
}
