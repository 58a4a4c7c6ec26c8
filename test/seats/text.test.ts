import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { mergeBlocks } from "../../src/features/seats/managed-blocks.js";
import { InputLine } from "../../src/features/seats/runtimes/stub/keys.js";
import { showsDraft } from "../../src/platform/tmux/draft.js";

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
