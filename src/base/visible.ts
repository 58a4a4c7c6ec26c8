const CONTROLS = /[^\P{Cc}\n\t]|[\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;

/**
 * Makes users' text safe for a terminal or a pane. CRLF becomes LF. Any other character that could press a key, move
 * the cursor or reorder a line is shown instead: as its Unicode picture (␛), or else as its code (<U+009B>).
 */
export function visible(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(CONTROLS, (character) => {
    const code = character.charCodeAt(0);
    if (code < 0x20) return String.fromCharCode(0x2400 + code);
    return code === 0x7f ? "␡" : codeOf(character);
  });
}

export function codeOf(character: string): string {
  return `<U+${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}>`;
}
