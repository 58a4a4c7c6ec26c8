const PASTE_START = "\x1b[200~";
const PASTE_END = "\x1b[201~";
// biome-ignore lint/suspicious/noControlCharactersInRegex: keys such as arrows arrive as escape sequences
const SEQUENCE = /^\x1b(?:\[[0-?]*[ -/]*[@-~]|O.|[^[O])/su;

/** An input line like an agent's: a paste joins whatever is already typed, and only Enter outside a paste submits. */
export class InputLine {
  draft = "";
  private unread = "";
  private pasting = false;

  /** Takes terminal input, cut anywhere, and gives the submissions it completes. */
  feed(chunk: string): string[] {
    const submissions: string[] = [];
    let input = this.unread + chunk;
    while (input) {
      if (this.pasting) {
        const end = input.indexOf(PASTE_END);
        // The end marker may be only half here.
        const taken = end < 0 ? Math.max(0, input.length - PASTE_END.length) : end;
        this.draft += input.slice(0, taken);
        input = input.slice(end < 0 ? taken : end + PASTE_END.length);
        if (end < 0) break;
        this.pasting = false;
      } else if (input.startsWith("\x1b")) {
        const sequence = SEQUENCE.exec(input)?.[0] ?? (input.length > 16 ? "\x1b" : "");
        if (!sequence) break;
        this.pasting = sequence === PASTE_START;
        input = input.slice(sequence.length);
      } else {
        const key = input.charAt(0);
        input = input.slice(1);
        if (key === "\r" || key === "\n") {
          submissions.push(this.draft);
          this.draft = "";
        } else if (key === "\x03" || key === "\x15") this.draft = "";
        else if (key === "\x7f") this.draft = this.draft.replace(/.$/su, "");
        else if (key >= " " || key === "\t") this.draft += key;
      }
    }
    this.unread = input;
    return submissions;
  }
}
