#!/usr/bin/env node
import { runCached } from "../../base/run-cached.js";

runCached("cli");
