// Creating a database takes several times the memory of running one, so it is done in a process that then ends.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { syncPath } from "../../../base/sync-path.js";
import { openPglite } from "./open.js";

async function create(folder: string): Promise<void> {
  await (await openPglite(folder)).close();
  for (const file of ["", ...readdirSync(folder, { recursive: true, encoding: "utf8" })]) syncPath(join(folder, file));
  process.exit(0);
}

// The node holds our stdin open. If it is killed, its successor starts afresh and this work is of no use.
process.stdin.on("close", () => process.exit(1)).resume();
void create(String(process.argv[2]));
