import type { Command } from "@commander-js/extra-typings";
import { RigError } from "../../../api/errors.js";
import { SeatRpc } from "../../../api/services.js";
import { targetOf } from "../../../api/targets.js";
import { shellWords } from "../../../base/shell.js";
import { visible } from "../../../base/visible.js";
import { output, print, toJson } from "../output.js";
import { attachPipeline } from "../pipeline/commands.js";
import { join } from "../terminal.js";
import { hostOption, rig, verb, wholeNumber } from "../verb.js";

const MOST_LINES = 2 ** 32 - 1;

export function register(program: Command): void {
  verb(program, "capture", "Print a seat's pane, with wrapped lines joined", [
    "rig capture dev-main@shop",
    "rig capture dev-main@shop@build-1 --lines 200",
  ])
    .argument("<seat>", "pod-member@rig, or pod-member@rig@host")
    .option("--lines <n>", "how many of the last lines (default: 50)", wholeNumber)
    .addOption(hostOption())
    .action(async (typed, options) => {
      const target = targetOf(typed, options.host);
      const lines = options.lines && Math.min(options.lines, MOST_LINES);
      const pane = await rig.call(SeatRpc.capture, { seat: target.seat, lines }, { target });
      output(options, pane, () => visible(pane.content));
    });

  verb(program, "attach", "Join a seat's terminal; Ctrl-b d leaves it, and Ctrl-b s picks another", [
    "rig attach dev-main@shop",
    "rig attach shop",
  ])
    .argument("[target]", "a seat, a rig, a pipeline's file or one of its agents (default: the pipeline here)")
    .action(async (target = "", options) => {
      if (await attachPipeline(target, options)) return;
      const { sessionName, argv } = await rig.call(SeatRpc.attach, { target });
      const command = shellWords(argv);
      if (options.json) return print(toJson({ sessionName, command, argv }));
      if (!process.stdin.isTTY) {
        const hint = `Read the pane with \`rig capture ${sessionName}\`, or run this in a terminal: ${command}`;
        throw new RigError("invalid_argument", "Attaching needs a terminal.", hint);
      }
      process.exitCode = await join(argv);
    });
}
