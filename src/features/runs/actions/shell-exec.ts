import { rmSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { messageOf, RigError } from "../../../api/errors.js";
import { stepFailure } from "../../../api/runs.js";
import { filled } from "../../../platform/files/schema.js";
import { scratchPath } from "../../../platform/process/scratch.js";
import { asText, Data, type Piece } from "../../../platform/templates/pieces.js";
import { buildCommand } from "../../../platform/templates/shell.js";
import type { CallAction } from "../action.js";
import { ENV, endOrphans, environmentOf, runProgram, variablesFor } from "./process.js";
import { interpreterOf } from "./shebang.js";

/** An environment cannot hold much, so a larger value is read from a descriptor. */
const VARIABLE_BYTES = 32_768;
const SPARE_DESCRIPTORS = [3, 4, 5, 6, 7];

/** Only a shell's quoting is known here, so no other language can be given a value in its source. */
function scriptOf(pieces: Piece[]): ReturnType<typeof buildCommand> & ReturnType<typeof interpreterOf> {
  const [first] = pieces;
  const start = typeof first === "string" ? first : "";
  const value = pieces.find((piece) => piece instanceof Data);
  if (value && start.startsWith("#!") && !start.includes("\n")) {
    throw stepFailure(`${value.source} is in the #! line.`, "Write that line out.", { final: true });
  }
  const interpreter = interpreterOf(start);
  if (interpreter.isShell) return { ...interpreter, ...buildCommand(pieces) };
  if (!value) return { ...interpreter, script: pieces.join(""), variables: new Map() };
  const message = `${value.source} cannot be kept as text in a script for ${interpreter.argv.join(" ")}.`;
  throw stepFailure(message, `Pass it as a variable: env: { NAME: "${value.source}" }.`, { final: true });
}

export const shellExec: CallAction = {
  config: {
    properties: {
      command: filled("The script to run, in /bin/sh unless a #! line names another. A failing line ends it."),
      env: ENV,
      cwd: filled("The folder to run it in, from the workflow file's."),
    },
    required: ["command"],
  },
  readsEnvironment: true,

  check({ config, env, error, reads }) {
    const command = asText(config.command);
    reads(variablesFor(command, env));
    if (command.includes("{%")) return;
    try {
      scriptOf(command.split(/(\{\{.*?\}\})/s).map((part, at) => (at % 2 ? new Data(1, part, undefined) : part)));
    } catch (thrown) {
      error(["command"], messageOf(thrown), RigError.from(thrown).hint);
    }
  },

  async run(call) {
    const { script, variables, argv, isShell } = scriptOf(call.pieces("command"));
    const cwd = resolve(dirname(call.run.plan.file), asText(call.config.cwd));
    const env = environmentOf({ ...call.env, PWD: cwd }, call.config.env);
    const inputs = new Map<number, string>();
    let prelude = "";
    for (const [name, value] of variables) {
      if (Buffer.byteLength(value) <= VARIABLE_BYTES) {
        env[name] = value;
        continue;
      }
      const descriptor = SPARE_DESCRIPTORS[inputs.size];
      if (descriptor === undefined) {
        const message = `The command has more than ${SPARE_DESCRIPTORS.length} large values.`;
        throw stepFailure(message, "Use an `external` step, which reads the state on its input.", { final: true });
      }
      delete env[name];
      // The dot keeps the value's last newlines, which `$(…)` would drop.
      inputs.set(descriptor, `${value}.`);
      prelude += `${name}=$(cat <&${descriptor}); ${name}=\${${name}%.}; exec ${descriptor}<&-; `;
    }
    const file = isShell ? undefined : scratchPath();
    try {
      if (file) writeFileSync(file, script, { flag: "wx", mode: 0o600 });
      const source = file ? [file] : ["-c", prelude + script];
      const output = await runProgram(call, { argv: [...argv, ...source], cwd, env, inputs, keepStderr: true });
      return { ...output, exit_code: 0 };
    } finally {
      if (file) rmSync(file, { force: true });
    }
  },

  recover: endOrphans,
};
