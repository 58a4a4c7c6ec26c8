import { mapValues } from "../../../base/collections.js";
import { programPath } from "../../../base/programs.js";
import { fileList } from "../briefing.js";
import { flag } from "../flag.js";
import { agentSocket } from "../folder.js";
import { RIG_SERVER, rigEntry, Secrets } from "../mcp.js";
import { agentRuntime } from "../runtime.js";
import { allSkills } from "../skills.js";
import { type PiSetup, SETUP_VARIABLE } from "./setup.js";

/** Pi asks before no tool call, so a permission policy changes nothing. */
export const pi = agentRuntime({
  name: "pi",

  async launch({ program, home, folder, rig, seat, briefing, resume, write }) {
    const secrets = new Secrets();
    // Written out, a value that begins with "!" would be run as a command.
    const declared = mapValues(rig.mcpServers, (server) =>
      "url" in server
        ? { ...server, headers: secrets.references(server.headers) }
        : { ...server, env: secrets.references(server.env) },
    );
    const mcpServers = { ...declared, [RIG_SERVER]: { ...rigEntry(home, folder), exposure: "direct" } };
    const setup: PiSetup = { folder, inbox: agentSocket(home, seat.name, "inbox"), mcpServers, allow: seat.allow };
    // Pi wants the function itself, not a module that has it as its default.
    const extension = `module.exports = require(${JSON.stringify(programPath("pi-extension"))}).default;\n`;
    const argv = [
      program,
      ...["--extension", write("rig.cjs", extension)],
      ...["--append-system-prompt", write("briefing.md", briefing + fileList("Other roles", seat.subagents))],
      ...allSkills(seat).flatMap(({ path }) => ["--skill", path]),
      ...flag("--model", seat.model),
      ...flag("--thinking", seat.effort),
      ...flag("--session", resume?.file),
      ...(seat.args ?? []),
    ];
    return { argv, env: { ...secrets.env, [SETUP_VARIABLE]: JSON.stringify(setup) }, reports: true };
  },
});
