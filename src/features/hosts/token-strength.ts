import { RigError } from "../../api/errors.js";

/** With the slow key derivation, guessing this many bits takes millions of years of one core. */
const ENOUGH_BITS = 52;
/** The rest of a longer token is not looked at. */
const SCORED_LENGTH = 256;
const SEQUENCES =
  "abcdefghijklmnopqrstuvwxyz 01234567890 qwertyuiop asdfghjkl zxcvbnm azerty qwertz 1qaz2wsx3edc4rfv !@#$%^&*()";
const WORD = /[A-Z]?[a-z]{4,}|[A-Z]{4,}/g;
const UNPRONOUNCEABLE = /[^aeiouy]{4}|^[^aeiouy]+$|q[^u]|[jxz][^aeiouytp]|[bcfgkpvw][bfjkvwxz]/i;
const BITS = { letterOfWord: 1.5, letter: 4.7, digit: 3.3, separator: 1, other: 4 };

/**
 * Whether someone who posed as a host and was sent a pairing proof could guess the token from it. The estimate counts
 * words as little, and repeats and runs such as `abcd` or `qwer` as nothing.
 */
export function isWeakToken(token: string): boolean {
  const text = token.trim().slice(0, SCORED_LENGTH);
  const bits = text.split("").map(bitsOf);
  for (const { 0: word, index } of text.matchAll(WORD)) {
    if (!UNPRONOUNCEABLE.test(word)) bits.fill(BITS.letterOfWord, index, index + word.length);
  }
  const lower = text.toLowerCase();
  const isPredictable = (at: number): boolean => {
    if (at < 2) return false;
    const run = lower.slice(at - 2, at + 1);
    return lower.indexOf(run) < at - 2 || SEQUENCES.includes(run) || SEQUENCES.includes([...run].reverse().join(""));
  };
  return bits.reduce((sum, each, at) => (isPredictable(at) ? sum : sum + each), 0) < ENOUGH_BITS;
}

function bitsOf(character: string): number {
  if (/[a-z]/i.test(character)) return BITS.letter;
  if (/\d/.test(character)) return BITS.digit;
  return /[-_. ]/.test(character) ? BITS.separator : BITS.other;
}

export function weakToken(whose: string): RigError {
  return new RigError(
    "invalid_argument",
    `${whose} is too easy to guess, so no new host is paired with it.`,
    "Make a random one with `openssl rand -hex 32`. Restart the node that is being added with it in OPENRIG_AUTH_BEARER_TOKEN, and give the same to `rig host add`.",
  );
}
