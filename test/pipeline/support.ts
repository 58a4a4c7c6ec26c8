import { expect } from "vitest";
import { mintRunId } from "../../src/api/ids.js";
import { PipelineRpc } from "../../src/api/services.js";
import { Folder } from "../runs/support.js";
import { followRun, getRun, runInfo } from "../support/calls.js";

/** A script agent. `Pipeline` writes `source` to NAME.sh. */
export const sh = (name, source, more = {}) => ({ name, type: "script", path: `${name}.sh`, source, ...more });

/** Shell text that gives `value` as the result. */
export const gives = (value) => `echo '${JSON.stringify(value)}' > "$OUTPUT_FILE"`;
export const PASS_ON = 'cp "$INPUT_FILE" "$OUTPUT_FILE"';

let count = 0;

/** A folder of its own on `host` with an agents.yaml in it, driven through the node's calls or through `rig`. */
export class Pipeline extends Folder {
  constructor(host, spec, { files = {}, env = {} } = {}) {
    super(host, `pipe #${++count} é`);
    this.env = env;
    this.client = host.client();
    const { agents, ...rest } = Array.isArray(spec) ? { agents: spec } : spec;
    for (const { path, source } of agents ?? []) if (source) this.write(path, `${source}\n`);
    const written = () => JSON.stringify({ ...rest, agents: agents.map(({ source, ...agent }) => agent) }, null, 1);
    this.file = this.write("agents.yaml", typeof spec === "string" ? spec : written());
    for (const [path, content] of Object.entries(files)) this.write(path, content);
  }

  result(agent) {
    return JSON.parse(this.read(`workspaces/${agent}_output.json`));
  }

  call(verb, request = {}) {
    const env = { ...this.host.env, ...this.env };
    return this.client.call(PipelineRpc[verb], {
      ...{ file: this.file, directory: this.folder, id: mintRunId(), env },
      ...request,
    });
  }

  rig(...args) {
    return this.host.rig(args, { cwd: this.folder, env: this.env });
  }

  json(args, code = 0) {
    return this.host.json(args, { cwd: this.folder, env: this.env, code });
  }

  /** Waits for the end of the run, and gives it as `rig get` would. */
  async end() {
    const { run } = await this.call("status");
    await followRun(this.client, runInfo(run));
    return getRun(this.client, run.id);
  }

  async run(verb = "up", request = {}) {
    await this.call(verb, request);
    return this.end();
  }

  async agent(name) {
    return (await this.call("status")).agents.find((agent) => agent.name === name);
  }

  async screen(agent) {
    return this.host.tmux("capture-pane", "-p", "-J", "-t", (await this.agent(agent)).pane);
  }

  async type(agent, ...keys) {
    this.host.tmux("send-keys", "-t", (await this.agent(agent)).pane, ...keys);
  }

  wrote(path) {
    return expect.poll(() => this.read(path)).toContain("\n");
  }

  /** The problems for which the file is refused. */
  problems() {
    return this.call("check").then(
      () => [],
      ({ fields }) => fields.problems,
    );
  }
}
