import { expect, test } from "vitest";
import { coverageFaults } from "../../bench/sweep-coverage.js";

test("the benchmark's sweep times every command, method, tool and view, or says why not", () => {
  expect(coverageFaults()).toEqual([]);
});
