import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

/** These move hundreds of megabytes, run for long, or make network namespaces. `npm run test:heavy` runs them. */
export const HEAVY = [
  "test/faults/peers.test.ts",
  "test/**/*.netns.test.ts",
  "test/branches/faults.test.ts",
  "test/deploy/declared.test.ts",
  "test/docs/commands.test.ts",
  "test/hosts/clones.test.ts",
  "test/merges/faults.test.ts",
  "test/pools/faults.test.ts",
  "test/moves/moves.test.ts",
  "test/queue/turns.test.ts",
  "test/runs/{bounds,recovery}.test.ts",
  "test/store/{archive,backup,damage,embedded,large-rows,one-node,outage,retention,years}.test.ts",
  "test/upgrade/*.test.ts",
  "test/workers/content-pipeline.test.ts",
];

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    exclude: ["test/agents/**", ...HEAVY],
    globalSetup: "test/support/global-setup.ts",
    setupFiles: "test/support/seed.ts",
    // Most of a test's time is spent waiting for other processes.
    maxWorkers: availableParallelism() + 1,
    testTimeout: 90_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 30_000, interval: 50 } },
  },
});
