import { defineConfig } from "vitest/config";
import base, { HEAVY } from "../vitest.config.js";

export default defineConfig({ test: { ...base.test, include: HEAVY, exclude: [], maxWorkers: 2 } });
