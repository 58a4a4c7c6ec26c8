import { visible } from "../../base/visible.js";
import { flag, host, no, required, text } from "../fields.js";
import type { DiffResponse, FileDiff } from "../gen/rigmesh/v1/commits.js";
import type { Printer, Style } from "../printer.js";
import { CommitRpc } from "../services.js";
import { targetOf } from "../targets.js";
import { verb } from "../verb.js";

const STYLES: Array<[RegExp, Style]> = [
  [/^(diff --git|--- |\+\+\+ )/, "bold"],
  [/^@@/, "cyan"],
  [/^\+/, "green"],
  [/^-/, "red"],
];

function nameOf({ path, oldPath }: FileDiff): string {
  return oldPath === undefined ? path : `${oldPath} => ${path}`;
}

function statText({ files, filesLeftOut, added, removed }: DiffResponse, { table, plural }: Printer): string {
  const rows = table(
    files,
    [
      ["STATUS", (file) => file.status],
      ["LINES", (file) => (file.binary ? "binary" : `+${file.added} -${file.removed}`)],
      ["FILE", nameOf],
    ],
    "Nothing has changed.",
  );
  return files.length === 0 ? rows : `${rows}\n${plural(files.length + filesLeftOut, "file")}, +${added} -${removed}`;
}

function patchText({ files }: DiffResponse, { paint }: Printer): string {
  const lines = visible(files.map(({ patch }) => patch ?? "").join(""))
    .split("\n")
    .slice(0, -1);
  return lines
    .map((line) => {
      const style = STYLES.find(([pattern]) => pattern.test(line))?.[1];
      return style ? paint(style, line) : line;
    })
    .join("\n");
}

function leftOutNotes({ files, filesLeftOut, stat }: DiffResponse & { stat: boolean }): string[] {
  const large = stat ? [] : files.filter(({ patch }) => patch === undefined).map(nameOf);
  const names = `${large.slice(0, 10).join(", ")}${large.length > 10 ? ` and ${large.length - 10} more` : ""}`;
  return [
    ...(large.length > 0 ? [`Too large to show: ${visible(names)}. Use \`git diff\` in the repository.`] : []),
    ...(filesLeftOut > 0 ? [`${filesLeftOut} more files are not listed.`] : []),
  ];
}

export const diff = verb({
  rpc: CommitRpc.diff,
  access: "peer",
  effect: "reads",
  summary: "Show an item's change, or a seat's work so far; uncommitted work is included",
  input: {
    target: required(text("an item's id, pod-member@rig, or pod-member@rig@host")),
    stat: flag("only list the files"),
    host,
  },
  args: ["target"],
  run: async ({ target: name, stat = false }, { call, options }) => {
    const target = name.includes("@") ? targetOf(name, options.host) : undefined;
    return { stat, ...(await call({ target: target?.seat ?? name, stat }, target && { target, host: undefined })) };
  },
  tool: no("An agent has the commits in its repository, and runs git there."),
  command: {
    examples: ["rig diff $ID", "rig diff dev-main@shop@build-1 --stat"],
    notes: leftOutNotes,
    text: (found, print) => (found.stat || found.files.length === 0 ? statText : patchText)(found, print),
  },
});
