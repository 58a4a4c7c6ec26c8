/** `argv` as a line that a POSIX shell or zsh splits back into the same words. */
export function shellWords(argv: readonly string[]): string {
  return argv.map((word) => (/^[\w@/.,:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");
}
