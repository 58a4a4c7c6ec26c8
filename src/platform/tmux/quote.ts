/** A tmux command: its name, then its arguments. A nested list is a `{ block }` of further commands. */
export type Command = readonly [name: string, ...args: (string | readonly Command[])[]];

/** Most arguments are such words, and a test costs a small part of what a replacement does. */
const PLAIN = /^[\w%@.-]*$/;

/**
 * One argument that tmux's parser reads back as exactly `text`. Inside double quotes it still acts on `\`, `$` and a
 * leading `~`, and a line break ends a control-mode command. tmux keeps C strings, so NUL cannot be carried.
 */
function quote(text: string): string {
  if (PLAIN.test(text)) return `"${text}"`;
  if (text.includes("\0")) throw new Error("tmux cannot take text that holds a NUL character.");
  // biome-ignore lint/suspicious/noControlCharactersInRegex: they are what must be escaped
  return `"${text.replace(/[\x01-\x1f\x7f"\\$~]/g, (char) => `\\${char.charCodeAt(0).toString(8).padStart(3, "0")}`)}"`;
}

/** One line of commands. tmux runs it with nothing in between, and stops at the first that fails. */
export function commandList(commands: readonly Command[]): string {
  return commands
    .map(([name, ...args]) =>
      [name, ...args.map((arg) => (typeof arg === "string" ? quote(arg) : `{ ${commandList(arg)} }`))].join(" "),
    )
    .join(" ; ");
}

/**
 * The `flag` that starts a pane in `folder`, and the commands that must come `before` it. `-c` is read as a format. An
 * option's value is not, but setting one has tmux go through all its windows.
 */
export function startFolder(folder: string): { before: Command[]; flag: string[] } {
  if (!folder.includes("#")) return { before: [], flag: ["-c", folder] };
  return { before: [["set-option", "-g", "@rig-cwd", folder]], flag: ["-c", "#{@rig-cwd}"] };
}
