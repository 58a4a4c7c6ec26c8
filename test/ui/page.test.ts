import fc from "fast-check";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { layOut } from "../../src/clients/ui/page/layout.js";
import { outline } from "../../src/clients/ui/page/outline.js";
import { splitParams, withParams } from "../../src/clients/ui/protocol.js";

test("any text survives as a parameter", () => {
  fc.assert(
    fc.property(fc.string({ unit: "binary", minLength: 1 }), (text) => {
      expect(splitParams(withParams("send", { text, unset: undefined }))).toEqual({ name: "send", params: { text } });
    }),
  );
});

test("an outline reads as the data that it stands for", () => {
  const text = fc.oneof(fc.string(), fc.constant("one\ntwo\n"));
  const { data } = fc.letrec((tie) => ({
    data: fc.oneof(
      text,
      fc.integer(),
      fc.array(tie("data"), { maxLength: 3 }),
      fc.dictionary(fc.constantFrom("a", "b c", "d:"), tie("data")),
    ),
  }));
  fc.assert(fc.property(data, (value) => void expect(parse(`${outline({ value })}\n`)).toEqual({ value })));
});

test("any rig is laid out, loops and all, with no seat over another", () => {
  const pods = fc.array(fc.constantFrom("dev", "qa", "constructor", "0"), { minLength: 1, maxLength: 12, size: "max" });
  fc.assert(
    fc.property(pods, fc.array(fc.tuple(fc.nat(), fc.nat()), { maxLength: 20, size: "max" }), (groups, pairs) => {
      const nodes = groups.map((group, id) => ({ id: String(id), group, width: 124, height: 42 }));
      const edges = pairs.map((pair) => pair.map((end) => String(end % nodes.length)));
      const graph = layOut({ direction: "TB", nodes, edges: edges.map(([from, to]) => ({ from, to, label: "x" })) });
      const placed = nodes.map(({ id }) => graph.node(`n:${id}`));
      for (const one of placed) {
        const apart = placed.filter(({ x, y }) => Math.abs(x - one.x) >= 124 || Math.abs(y - one.y) >= 42);
        expect(apart).toHaveLength(placed.length - 1);
      }
      const points = edges.flatMap(([from, to]) => graph.edge(`n:${from}`, `n:${to}`).points);
      expect(points.filter(({ x, y }) => !Number.isFinite(x + y))).toEqual([]);
    }),
  );
});
