import { createRequire } from "node:module";
import type { Command } from "@commander-js/extra-typings";
import { mcp } from "../../../api/verbs/mcp.js";
import { programPath } from "../../../base/programs.js";
import { addCommands, noFlags, onCommand } from "../declared.js";
import { addExamples } from "../help.js";
import { notFromStdin } from "../input.js";

export function register(program: Command): void {
  addCommands(program, { mcp });
  onCommand(mcp.call, noFlags, async ({ given, perform, show }) => {
    if (given.file === "-") throw notFromStdin();
    show(await perform());
  });

  for (const group of program.commands.filter((each) => each.name() === "mcp")) {
    const serve = group
      .command("serve")
      .description("Serve MCP on stdin and stdout; it acts as the seat in the environment")
      .action(() => {
        // Loaded by path, so that the SDK stays out of this bundle. The process ends when the server's input does.
        createRequire(programPath("rig"))(programPath("mcp"));
        return new Promise<void>(() => {});
      });
    addExamples(serve, ["claude mcp add rig -- rig mcp serve"]);
  }
}
