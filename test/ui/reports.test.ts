import fc from "fast-check";
import { expect, test } from "vitest";
import { parsePublicUrl, warningsAbout } from "../../src/clients/ui/public-url.js";
import { chooseSeries, HOUR_MS, joinHistories, total } from "../../src/clients/ui/usage-chart.js";

test("a public URL is read as people write it, or refused", () => {
  const read = (text) => parsePublicUrl(text).href;
  expect([" HTTPS://Box.Example.com:443 ", "http://[::1]:81/a/b//"].map(read)).toEqual([
    "https://box.example.com/",
    "http://[::1]:81/a/b/",
  ]);
  const bad = [
    "",
    "box:80",
    "ftp://box",
    "https://",
    "https://a:b@box",
    "https://box/?",
    "https://box/#a",
    "https://box/a;b",
  ];
  for (const text of [...bad, `https://box/${"a".repeat(200)}`]) expect(() => read(text), text).toThrow("--public-url");
  const warned = (text) => warningsAbout(parsePublicUrl(text)).length;
  expect(["https://box", "http://localhost:1", "http://[::1]", "http://box"].map(warned)).toEqual([0, 0, 0, 1]);
});

test("the chart loses nothing and has at most seven series, whatever the hosts' names and time zones", () => {
  const use = fc.record({ key: fc.constantFrom(..."abcdefghij"), hour: fc.nat(3), usd: fc.nat(50) });
  const host = fc.record({ uses: fc.array(use, { maxLength: 30 }), phase: fc.constantFrom(0, HOUR_MS / 2) });
  fc.assert(
    fc.property(fc.array(host, { minLength: 1, maxLength: 3 }), fc.constantFrom("rig", "model"), (hosts, by) => {
      const sumOf = ({ key, usd }) => ({ key, pricedUsd: usd, costUsd: usd });
      const reports = hosts.map(({ uses }, index) => ({ host: `h${index}`, sums: uses.map(sumOf), rigs: ["a"] }));
      const chosen = chooseSeries(reports, { by });
      const answers = hosts.map(({ uses, phase }, index) => {
        const periods = [0, 1, 2, 3].map((hour) => ({
          startMs: (100 + hour) * HOUR_MS + phase,
          sums: uses.filter((each) => each.hour === hour).map(sumOf),
        }));
        return { report: reports[index], history: { periods } };
      });
      const { series, periods } = joinHistories(answers, chosen, { by });
      const all = hosts.flatMap(({ uses }) => uses).reduce((sum, { usd }) => sum + usd, 0);
      expect(total(periods.flatMap(({ amounts }) => amounts)).value).toBe(all);
      expect(series.length).toBeLessThanOrEqual(7);
      expect(series.filter(({ key }) => key === "a").length).toBeLessThanOrEqual(1);
      expect(new Set(periods.map(({ startMs }) => startMs % HOUR_MS)).size).toBe(1);
    }),
  );
});
