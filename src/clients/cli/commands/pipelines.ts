import { resolve } from "node:path";
import type { Command } from "@commander-js/extra-typings";
import { output } from "../output.js";
import { dryRun, showStatus } from "../pipeline/commands.js";
import { initPipeline } from "../pipeline/init.js";
import { verb } from "../verb.js";

export function register(program: Command): void {
  verb(program, "init", "Write a working agent pipeline to start from; it overwrites nothing", ["rig init && rig up"])
    .argument("[folder]", "where to write it (default: this folder)")
    .action((folder, options) => {
      const result = initPipeline(resolve(folder ?? "."));
      output(options, result, () =>
        [
          ...result.created.map((name) => `Created ${name}`),
          ...result.kept.map((name) => `Kept your ${name}`),
          ...result.ignored.map((line) => `Added ${line} to .gitignore`),
          `\`rig dry-run\` shows what would run, and \`rig up\` runs it${folder ? `, in ${folder}` : ""}.`,
        ].join("\n"),
      );
    });

  verb(program, "dry-run", "Show what a pipeline would do; lists its panes, commands and files, and starts nothing", [
    "rig dry-run",
  ])
    .argument("[file]", "the pipeline's file (default: agents.yaml here)")
    .action((target, options) => dryRun(target, options));

  verb(program, "status", "Show each agent of a pipeline: its state, pid, time and log", ["rig status"])
    .argument("[file]", "the pipeline's file (default: the pipeline here)")
    .action((target, options) => showStatus(target, options));
}
