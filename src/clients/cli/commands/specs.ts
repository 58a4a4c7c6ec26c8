import type { Command } from "@commander-js/extra-typings";
import { StarterRpc } from "../../../api/services.js";
import { output, paint, table } from "../output.js";
import { rig, verb } from "../verb.js";

export function register(program: Command): void {
  const specs = program.command("specs").description("Browse the starter rigs; `rig up NAME` boots one in this folder");

  verb(specs, "ls", "List the starters", ["rig specs ls"])
    .alias("list")
    .action(async (options) => {
      const { starters } = await rig.call(StarterRpc.list, {});
      const listed = starters.map(({ source: _shownByShow, ...starter }) => starter);
      output(options, listed, () =>
        table(
          listed,
          [
            ["NAME", (starter) => starter.name],
            ["SEATS", (starter) => starter.seats.length],
            ["RUNTIME", (starter) => [...new Set(starter.seats.map(({ runtime }) => runtime))].join(", ")],
            ["SUMMARY", (starter) => starter.summary],
          ],
          "",
        ),
      );
    });

  verb(specs, "show", "Print a starter's rig file", ["rig specs show pair"])
    .argument("<name>", "the starter")
    .action(async (name, options) => {
      for (const starter of (await rig.call(StarterRpc.list, { name })).starters) {
        output(options, starter, () => `${paint("dim", `# ${starter.file}`)}\n${starter.source.trimEnd()}`);
      }
    });
}
