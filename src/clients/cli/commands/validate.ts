import type { Command } from "@commander-js/extra-typings";
import { SeatRpc } from "../../../api/services.js";
import { visible } from "../../../base/visible.js";
import { fullName } from "../help.js";
import { output } from "../output.js";
import { validateRunFile } from "../pipeline/commands.js";
import { rig, verb } from "../verb.js";

export function register(program: Command): void {
  for (const parent of [
    program,
    program
      .command("spec")
      .description("Work with rig files; `rig spec validate` is OpenRig's name for `rig validate`"),
  ]) {
    verb(parent, "validate", "Check a rig, pipeline or workflow file; lists every problem in it", [
      `${fullName(parent)} validate team.yaml`,
    ])
      .argument("[file]", "the file to check (default: rig.yaml or agents.yaml here)")
      .action(async (target, options) => {
        if (await validateRunFile(target, options)) return;
        const request = { target, directory: process.cwd(), searchPath: process.env.PATH };
        const { warnings, ...result } = await rig.call(SeatRpc.validate, request);
        const seats = `${result.seatCount} seat${result.seatCount === 1 ? "" : "s"}`;
        const verdict = `${result.file} is valid: the rig ${result.name}, with ${seats}.`;
        output(options, { valid: true, ...result }, () => visible([...warnings, verdict].join("\n")));
      });
  }
}
