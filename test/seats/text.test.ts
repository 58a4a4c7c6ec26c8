import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { mergeBlocks } from "../../src/features/seats/managed-blocks.js";
import { isShellCommand } from "../../src/features/seats/runtimes/shell-prompt.js";
import { InputLine } from "../../src/features/seats/runtimes/stub/keys.js";
import { showsDraft } from "../../src/platform/tmux/draft.js";
import { askedIn } from "../../src/platform/tmux/question-text.js";

describe("managed blocks", () => {
  const begin = (id) => `<!-- BEGIN OpenRig MANAGED BLOCK: ${id} -->`;
  const end = (id) => `<!-- END OpenRig MANAGED BLOCK: ${id} -->`;
  const piece = fc.constantFrom("text", "\n", "\r\n", "$&", "\xe9", begin("a:lost"), `${begin("x")}\nz\n${end("x")}\n`);
  const text = fc.string({ unit: piece });
  const blocks = fc.dictionary(fc.constantFrom("one", "two"), text).map((record) => new Map(Object.entries(record)));

  test("merging twice changes nothing, and removing gives back the user's bytes", () => {
    fc.assert(
      fc.property(text, blocks, blocks, (document, ours, theirs) => {
        const merged = mergeBlocks(mergeBlocks(document, "a", ours), "ab", theirs);
        expect(mergeBlocks(merged, "a", ours)).toBe(merged);
        expect(mergeBlocks(mergeBlocks(merged, "a", new Map()), "ab", new Map())).toBe(document);
      }),
      { numRuns: 1000 },
    );
  });

  test("a block keeps its place between the user's lines", () => {
    const document = `above\n${begin("a:one")}\nold\n${end("a:one")}\nbelow\n`;
    expect(mergeBlocks(document, "a", new Map([["one", "new\n"]]))).toBe(document.replace("old", "new"));
    expect(mergeBlocks(document, "a", new Map())).toBe("above\nbelow\n");
  });
});

test("the stub reads the same submissions however its input is cut", () => {
  const texts = fc.array(fc.string({ unit: fc.constantFrom("a", "\n", "\r", "[201~", "界") }));
  fc.assert(
    fc.property(texts, fc.integer({ min: 1, max: 9 }), (sent, size) => {
      const input = sent.map((text) => `\x1b[A\x1b[200~${text}\x1b[201~\r`).join("");
      const line = new InputLine();
      const chunks = input.match(new RegExp(`.{1,${size}}`, "gs")) ?? [];
      expect(chunks.flatMap((chunk) => line.feed(chunk))).toEqual(sent);
    }),
  );
});

test.each([
  [false, [">>> "], 4],
  [false, ["me@box:~/src$ "], 14],
  [false, ["In [12]: "], 9],
  [false, ["(Pdb) ", "(Pdb) "], 6],
  [false, ["› \x1b[2mAsk anything\x1b[0m"], 2],
  [false, ["│ >      │", "╰────────╯", ""], 0, false],
  [true, ["│ > fix  │", "╰────────╯", ""], 0, false],
  [true, ["> note: "], 8],
  [true, ["$ sort > "], 9],
  [true, ["> cursor at home"], 2],
  [true, ["50%"], 3],
])("a draft is seen (%s) in %j", (draft, lines, cursorColumn, cursorShown = true) => {
  expect(showsDraft({ lines, cursorColumn, cursorShown, promptColumn: 2 })).toBe(draft);
});

test.each([
  ["yes-no", "Are you sure you want to continue connecting (yes/no/[fingerprint])? "],
  ["yes-no", "(1/2) Stage this hunk [y,n,q,a,d,?]? "],
  ["yes-no", "Add file to the chat? (Y)es/(N)o [Yes]: "],
  ["yes-no", "Ok to proceed? (y) "],
  ["yes-no", "rm: remove regular file 'x'? "],
  ["yes-no", "Weiter [j/N] "],
  ["password", "[sudo] password for me: "],
  ["password", "Enter passphrase (empty for no passphrase): "],
  ["text", "Press any key to continue..."],
  [undefined, "Deploy? [y/N] y"],
  [undefined, "What next? "],
  [undefined, "You: "],
])("a question (%s) is seen in %j", (kind, line) => {
  expect(askedIn({ above: [], line, beforeCursor: line, below: [], cursorShown: true })?.kind).toBe(kind);
});

test("an agent's input box is no menu, whatever was said above it", () => {
  const above = ["Which one?", "> From: a", "  To: b", "──────", "❯", "──────", "  ? for shortcuts"];
  expect(askedIn({ above, line: "", beforeCursor: "", below: [], cursorShown: false })).toBeUndefined();
});

test.each([
  ...["bash", "/bin/zsh -l", "bash --rcfile x -i", "sh -s a", "env -i A=1 bash", "python3.12", "python -i a.py"].map(
    (line) => [line, true],
  ),
  ...["python -m asyncio", "node", "ssh -p 22 box", "ssh box bash -l", "docker exec -it x sh", "psql shop"].map(
    (line) => [line, true],
  ),
  ...["sh -ec cat", "bash -i run.sh", "python -u a.py -i", "python -m aider", "node -e x", "cat"].map((line) => [
    line,
    false,
  ]),
  ...["ssh -t box aider", "env A=1 node a.js", "ollama run llama"].map((line) => [line, false]),
])("%j is a shell: %s", (line, shell) => {
  expect(isShellCommand(line.split(" "))).toBe(shell);
});
