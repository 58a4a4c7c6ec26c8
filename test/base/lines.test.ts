import fc from "fast-check";
import { expect, test } from "vitest";
import { MaskablePieces } from "../../src/base/lines.js";

test("an endless line is passed on whole, and never cut inside a secret or a character", () => {
  const secret = "hush-hush-now";
  fc.assert(
    fc.property(fc.integer({ min: 500, max: 70_000 }), (size) => {
      const text = `${secret}😀`.repeat(15_000);
      const pieces = new MaskablePieces([secret]);
      const got = [];
      for (let at = 0; at < text.length; at += size) got.push(pieces.add(text.slice(at, at + size)));
      expect(got.join("")).not.toBe("");
      got.push(pieces.end());
      expect(got.map((piece) => piece.toWellFormed().replaceAll(secret, "*")).join("")).toBe("*😀".repeat(15_000));
    }),
    { numRuns: 20 },
  );
});
