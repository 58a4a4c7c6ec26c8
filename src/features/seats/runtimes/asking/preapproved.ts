/** A word that no shell expands: bare, in single quotes, or in double quotes with nothing to substitute. */
const WORD = /(?:[\w@%+=:,./-]|'[^']*'|"[^"$`\\!]*")+/y;
const SEPARATOR = /&&|\|\||[;|\n]/y;
const BLANK = /[ \t]+/y;
const QUOTED = /'([^']*)'|"([^"]*)"/g;
/** A longer one is asked about. */
const LONGEST_SCRIPT = 65_536;

/** The commands of a shell script, as their words. Nothing if it does more than run them with fixed arguments. */
export function plainCommands(script: string): string[][] | undefined {
  if (script.length > LONGEST_SCRIPT) return undefined;
  const commands: string[][] = [[]];
  let at = 0;
  const take = (pattern: RegExp): string | undefined => {
    pattern.lastIndex = at;
    const found = pattern.exec(script)?.[0];
    at += found?.length ?? 0;
    return found;
  };
  while (at < script.length) {
    const word = take(WORD);
    if (word) commands.at(-1)?.push(word.replace(QUOTED, "$1$2"));
    else if (take(SEPARATOR)) commands.push([]);
    else if (!take(BLANK)) return undefined;
  }
  return commands.filter((words) => words.length > 0);
}

/** Whether every command in `script` begins with the words of one of `allowed`. */
export function isPreapproved(script: string, allowed: string[]): boolean {
  const commands = plainCommands(script) ?? [];
  const begins = (words: string[], entry: string): boolean => entry.split(" ").every((word, at) => words[at] === word);
  return commands.length > 0 && commands.every((words) => allowed.some((entry) => begins(words, entry)));
}
