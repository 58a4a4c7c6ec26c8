// `rig mcp serve`, which also notes in the seat's journal that the agent has been given the tools.
import { createRequire } from "node:module";
import { programPath } from "../../base/programs.js";
import { record } from "./journal.js";

/** Time for the agent to read the list, for which it gives no receipt. */
const READ_MS = 250;

const [folder = ""] = process.argv.slice(2);
const server = programPath("mcp");
const { toolsListed }: { toolsListed: Promise<void> } = createRequire(server)(server);

void toolsListed.then(() => setTimeout(() => record(folder, { hasTools: true }), READ_MS).unref());
