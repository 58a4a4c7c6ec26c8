import { expect, test, vi } from "vitest";
import { LIMITS, MIB } from "../../src/api/limits.js";
import { patientFetch } from "../../src/features/runs/mcp/patient-fetch.js";
import { mockServer } from "../runs/support.js";

test("the limit is on each event of a stream, not on their sum", async () => {
  const events = `data: ${"x".repeat(MIB)}\n\n`.repeat(LIMITS.outputJsonBytes / MIB + 1);
  using server = await mockServer(({ url }) => ({ body: events, headers: { "content-type": url.slice(1) } }));
  const tooLarge = vi.fn();
  const read = async (type) => (await patientFetch(`${server.url}/${type}`, {}, tooLarge)).arrayBuffer();
  expect((await read("text/event-stream")).byteLength).toBe(events.length);
  expect(tooLarge).not.toHaveBeenCalled();
  read("application/json").catch(() => {});
  await expect.poll(() => tooLarge).toHaveBeenCalled();
});
