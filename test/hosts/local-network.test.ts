import { expect, test } from "vitest";
import { localNetworkHint } from "../../src/features/hosts/local-network.js";

test("Local Network Privacy is named only for the error that it causes, on macOS", () => {
  expect(localNetworkHint("The connection failed (EHOSTUNREACH).", "darwin")).toContain("Local Network Privacy");
  expect(localNetworkHint("EHOSTUNREACH", "linux")).toBeUndefined();
  expect(localNetworkHint("ECONNREFUSED", "darwin")).toBeUndefined();
});
