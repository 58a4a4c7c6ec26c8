import { once } from "node:events";
import type { Command } from "@commander-js/extra-typings";
import { visible } from "../../../base/visible.js";
import { inTimeOrder, type LogLine, openTaskLogs } from "../../core/task-log.js";
import { fromHosts } from "../across-hosts.js";
import { note, paint, print } from "../output.js";
import { hostOption, rig, verb } from "../verb.js";

function lineText({ time, host, source, level, text }: LogLine): string {
  const severity = level === "info" ? "" : `${paint(level === "debug" ? "dim" : "yellow", visible(level))}: `;
  return `${paint("dim", time)} ${paint("cyan", visible(`${host} ${source}`))}  ${severity}${visible(text)}\n`;
}

export function register(program: Command): void {
  verb(
    program,
    "logs",
    "Show one task's log; gathers the lines of its steps and workers from every host, in time order",
    ["rig logs --task $RUN", "rig logs --task $RUN --host build-1 --json"],
  )
    .requiredOption("--task <id>", "a run's id, or the task id that workers were given")
    .addOption(hostOption("only the lines of this host"))
    .action(async ({ task, host, json }) => {
      const streams = await fromHosts({ host, allHosts: !host }, (each) => openTaskLogs(rig, task, { host: each }));
      let count = 0;
      for await (const line of inTimeOrder(streams.flat())) {
        const text = json ? `${count === 0 ? "[" : ","}${JSON.stringify(line)}` : lineText(line);
        count++;
        if (!process.stdout.write(text)) await once(process.stdout, "drain");
      }
      if (json) print(count === 0 ? "[]" : "]");
      else if (count === 0) note(`Nothing is logged for ${visible(task)}. The node's own log is \`rig daemon logs\`.`);
    });
}
