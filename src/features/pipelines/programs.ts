import { posix, relative } from "node:path";
import { runProcess } from "../../platform/process/run.js";
import { asText } from "../../platform/templates/pieces.js";
import { commandFor } from "../runs/actions/external.js";
import type { StepFiles } from "../runs/plan.js";
import { agentVariables, listOf, type PaneProgram } from "./in-pane.js";

const REMOVE_TIMEOUT_MS = 30_000;
/** Set in the docker command's own environment, these would change where it looks and connects. */
const STEERS_DOCKER = /^(PATH|HOME|DOCKER_(HOST|CONTEXT|CONFIG|CERT_PATH|TLS|TLS_VERIFY|API_VERSION))$/;

const script: PaneProgram = {
  command: ({ config, files, debug }) => ({
    argv: [...commandFor(asText(config.path)), ...listOf(config.args), ...(debug ? ["--debug"] : [])],
    env: agentVariables(config, files),
  }),
};

function containerName(launchId: string): string {
  return `rigmesh-${launchId}`;
}

function insideContainer({ workspace, input, output, log, memory }: StepFiles): StepFiles {
  const inside = (path: string): string => posix.join("/workspace", relative(workspace, path));
  const always = { workspace: inside(workspace), input: inside(input), output: inside(output), log: inside(log) };
  return { ...always, memory: memory && inside(memory) };
}

const docker: PaneProgram = {
  command({ config, files, launchId, debug, stepVariables }) {
    const inside = insideContainer(files);
    const variables = Object.entries({ ...stepVariables, ...agentVariables(config, inside) });
    const inline = (name: string): boolean => STEERS_DOCKER.test(name);
    // --volume cannot take a folder with a colon in its path.
    const mount = `type=bind,"source=${files.workspace.replaceAll('"', '""')}",target=${inside.workspace}`;
    return {
      argv: [
        "docker",
        ...["run", "--rm", "--interactive", "--tty", "--name", containerName(launchId), "--mount", mount],
        ...listOf(config.volumes).flatMap((volume) => ["--volume", volume]),
        ...listOf(config.ports).flatMap((port) => ["--publish", port]),
        // With a name alone, docker takes the value from its environment, and it is on no command line.
        ...variables.flatMap(([name, value]) => ["--env", inline(name) ? `${name}=${value}` : name]),
        ...["--", asText(config.image), ...listOf(config.command), ...(debug ? ["--debug"] : [])],
      ],
      env: Object.fromEntries(variables.filter(([name]) => !inline(name))),
    };
  },

  /** A container outlives a docker command that was killed. It is no fault if it has already gone. */
  async cleanUp({ launchId, env }) {
    const args = ["rm", "--force", "--volumes", containerName(launchId)];
    await runProcess(["docker", ...args], { env, timeoutMs: REMOVE_TIMEOUT_MS }).catch(() => {});
  },
};

/** By an agent's `type`. */
export const PANE_PROGRAMS = new Map([
  ["script", script],
  ["docker", docker],
]);
