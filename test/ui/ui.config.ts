import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/ui/*.browser.ts"],
    globalSetup: "test/support/global-setup.ts",
    // Much of a test's time goes on waiting for buttons to settle.
    maxWorkers: 3,
    reporters: "verbose",
    testTimeout: 90_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 30_000, interval: 50 } },
  },
});
