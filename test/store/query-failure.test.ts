import { inspect } from "node:util";
import { sql } from "drizzle-orm";
import { expect, test } from "vitest";
import { RigError } from "../../src/api/errors.js";
import { outage } from "../../src/platform/store/database.js";
import { openStore } from "./support.js";

test("a failed query is reported by its cause wherever it is caught, and without its parameters", async () => {
  const { store } = await openStore("server");
  const failing = (expression) =>
    store.db
      .select({ expression, text: sql`${"a user's secret"}::text` })
      .from(sql`(select) one`)
      .catch((error) => error);

  const ours = await failing(sql`1 / 0`);
  expect(RigError.from(ours)).toMatchObject({ code: "internal", message: "division by zero" });
  const theirs = await failing(sql`pg_cancel_backend(pg_backend_pid())::text || pg_sleep(5)::text`);
  expect(RigError.from(theirs).code).toBe("database_unavailable");
  expect([ours, theirs].map((error) => outage(error)?.code)).toEqual([undefined, "database_unavailable"]);
  for (const error of [ours, theirs]) {
    expect(error).not.toBeInstanceOf(RigError);
    expect(inspect(error)).not.toContain("secret");
  }
});
