import { distance } from "fastest-levenshtein";

/** Twice the longest name. A longer word is no misspelling, and comparing it would be slow. */
const LONGEST_WORD = 256;

/** Case and separators are the commonest slips (`agentRef`, `agent-ref`), so they cost nothing. */
function fold(word: string): string {
  return word.toLowerCase().replace(/[-_ ]/g, "");
}

/** Edit distance, except that two letters typed in the wrong order are one slip. */
function slips(a: string, b: string): number {
  const edits = distance(a, b);
  return edits === 2 && [...a].sort().join("") === [...b].sort().join("") ? 1 : edits;
}

/** Up to three candidates that `word` may be a misspelling of, closest first. Longer words may differ by more. */
export function nearest(word: string, candidates: Iterable<string>): string[] {
  if (word.length > LONGEST_WORD) return [];
  const typed = fold(word);
  const allowed = typed.length < 3 ? 0 : typed.length < 8 ? 1 : 2;
  return [...new Set(candidates)]
    .map((candidate) => ({ candidate, cost: slips(typed, fold(candidate)) }))
    .filter(({ cost }) => cost <= allowed)
    .sort((a, b) => a.cost - b.cost)
    .slice(0, 3)
    .map(({ candidate }) => candidate);
}

/** The hint for a word that is not among `known`. If none is near, it is `otherwise`, or else lists them. */
export function didYouMean(word: string, known: Iterable<string>, otherwise?: string): string {
  const names = [...known];
  const [meant] = nearest(word, names);
  if (meant) return `Did you mean "${meant}"?`;
  if (otherwise !== undefined) return otherwise;
  if (names.length === 0) return "None is defined: add it, or remove this.";
  return `Use one of: ${names.slice(0, 12).join(", ")}${names.length > 12 ? ", …" : "."}`;
}
