#!/usr/bin/env node
import { runCached } from "../../base/run-cached.js";

const WITHOUT_NODE = ["--help", "-h", "--version", "-V", "__complete"];
/** Many modules import functions from these, and few commands call them. */
const LOADED_ON_USE = ["node:crypto", "node:child_process"];

function load(id: string): unknown {
  return LOADED_ON_USE.includes(id) ? new Proxy({}, { get: (_, name) => require(id)[name] }) : require(id);
}

runCached("cli", process.argv.some((word) => WITHOUT_NODE.includes(word)) ? "help" : "", load);
