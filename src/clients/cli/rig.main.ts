#!/usr/bin/env node
import { runCached } from "../../base/run-cached.js";

const WITHOUT_NODE = ["--help", "-h", "--version", "-V", "__complete"];

runCached("cli", process.argv.some((word) => WITHOUT_NODE.includes(word)) ? "help" : "");
