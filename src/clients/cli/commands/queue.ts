import type { Command } from "@commander-js/extra-typings";
import { registerChanges } from "../queue/change.js";
import { registerCreate, registerHandoff } from "../queue/create.js";
import { registerReads } from "../queue/read.js";

export function register(program: Command): void {
  const queue = program.command("queue").description("Hand out owned work, and follow it to its end");
  for (const add of [registerCreate, registerReads, registerChanges, registerHandoff]) add(queue);
}
