import { dirname, resolve } from "node:path";
import { messageOf, RigError } from "../../../api/errors.js";
import { stepFailure } from "../../../api/runs.js";
import { filled } from "../../../platform/files/schema.js";
import { asText, Data } from "../../../platform/templates/pieces.js";
import { buildCommand } from "../../../platform/templates/shell.js";
import type { CallAction } from "../action.js";
import { ENV, endOrphans, environmentOf, runProgram, SPARE_DESCRIPTORS, variablesFor } from "./process.js";

/** An environment cannot hold much, so a larger value is read from a descriptor. */
const VARIABLE_BYTES = 32_768;

export const shellExec: CallAction = {
  config: {
    properties: {
      command: filled("What /bin/sh is to run."),
      env: ENV,
      cwd: filled("The folder to run it in, from the workflow file's."),
    },
    required: ["command"],
  },

  check({ config, env, error, reads }) {
    const command = asText(config.command);
    reads(variablesFor(command, env));
    if (command.includes("{%")) return;
    try {
      buildCommand(command.split(/(\{\{.*?\}\})/s).map((part, at) => (at % 2 ? new Data(1, part, undefined) : part)));
    } catch (thrown) {
      error(["command"], messageOf(thrown), RigError.from(thrown).hint);
    }
  },

  async run(call) {
    const { script, variables } = buildCommand(call.pieces("command"));
    const cwd = resolve(dirname(call.run.plan.file), asText(call.config.cwd));
    const env = environmentOf({ ...call.env, PWD: cwd }, call.config.env);
    const feed = new Map<number, string>();
    let prelude = "";
    for (const [name, value] of variables) {
      if (Buffer.byteLength(value) <= VARIABLE_BYTES) {
        env[name] = value;
        continue;
      }
      const descriptor = SPARE_DESCRIPTORS[feed.size];
      if (descriptor === undefined) {
        const message = `The command has more than ${SPARE_DESCRIPTORS.length} large values.`;
        throw stepFailure(message, "Use an `external` step, which reads the state on its input.", { final: true });
      }
      delete env[name];
      // The dot keeps the value's last newlines, which `$(…)` would drop.
      feed.set(descriptor, `${value}.`);
      prelude += `${name}=$(cat <&${descriptor}); ${name}=\${${name}%.}; exec ${descriptor}<&-; `;
    }
    const output = await runProgram(call, {
      argv: ["/bin/sh", "-c", prelude + script],
      cwd,
      env,
      feed,
      keepStderr: true,
    });
    return { ...output, exit_code: 0 };
  },

  recover: endOrphans,
};
