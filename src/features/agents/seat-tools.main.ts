// `rig mcp serve`, which also notes in the seat's journal that the agent has asked for the tools.
import { createRequire } from "node:module";
import { programPath } from "../../base/programs.js";
import { record } from "./journal.js";

/** Time for the list of tools to be written, and for the agent to read it. */
const ANSWER_MS = 250;

const [folder = ""] = process.argv.slice(2);
const server = programPath("mcp");
createRequire(server)(server);

process.stdin.on("data", function watch(chunk: Buffer): void {
  if (!chunk.includes('"tools/list"')) return;
  process.stdin.off("data", watch);
  setTimeout(() => record(folder, { hasTools: true }), ANSWER_MS).unref();
});
