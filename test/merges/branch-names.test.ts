import { spawnSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { MERGE } from "../../src/features/seats/spec/merge.js";

const PIECES = ["a", "é", "/", ".", "-", "@", "{", ".lock", " ", "~", ":", "*", "\\", "\n"];

test("`into` takes just the names that git takes for a branch", () => {
  const pattern = new RegExp(MERGE.properties.into.pattern, "u");
  const names = fc.array(fc.oneof(fc.constant("a"), fc.constantFrom(...PIECES)), { minLength: 1, maxLength: 5 });
  fc.assert(
    fc.property(names, (pieces) => {
      const name = pieces.join("");
      const isBranch = spawnSync("git", ["check-ref-format", `refs/heads/${name}`]).status === 0;
      expect(pattern.test(name)).toBe(isBranch && !name.startsWith("-") && name !== "@");
    }),
  );
});
