import { defineConfig } from "vitest/config";
import agents from "../agents/vitest.config.js";

export default defineConfig({
  test: { ...agents.test, include: ["test/night/*.night.ts"], disableConsoleIntercept: true },
});
