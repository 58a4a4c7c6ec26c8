import { expect, test, vi } from "vitest";
import { pathOf } from "../../src/api/rpc.js";
import { MoveRpc } from "../../src/api/services.js";
import { Router } from "../../src/node/router.js";

test.each([
  ["ends because its caller has gone", (signal) => signal.reason, 0],
  ["breaks after its caller has gone", () => new TypeError("a fault"), 1],
])("a call that %s is logged as an error only if it is one", async (_, thrown, count) => {
  const route = { method: MoveRpc.move, serve: (_request, { signal }) => Promise.reject(thrown(signal)) };
  const [mesh, log] = [{ self: { id: "here" }, resolve: (id) => id }, { error: vi.fn() }];
  const router = new Router([route], mesh, log, () => {});
  await expect(router.serve({ path: pathOf(route.method) }, { signal: AbortSignal.abort() })).rejects.toThrow();
  expect(log.error).toHaveBeenCalledTimes(count);
});
