import { join } from "node:path";
import { programCommand } from "../../../platform/process/node-command.js";
import { spendFile } from "../../seats/runtimes/spend.js";
import { fileList } from "../briefing.js";
import { flag } from "../flag.js";
import { agentSocket } from "../folder.js";
import { mergeSettings, type Settings } from "../fragments.js";
import { Secrets } from "../mcp.js";
import { type AgentLaunch, agentRuntime } from "../runtime.js";
import { allSkills, copyResources } from "../skills.js";
import { splitArguments } from "./args.js";
import { configFlags, configOf, fragmentsOf } from "./config.js";
import type { BridgeSetup } from "./setup.js";
import { worktreeConfig } from "./worktree.js";

const PERMISSION_KEY = /approval|sandbox|permissions/;

function bridged(launch: AgentLaunch, { shell_environment_policy, ...config }: Settings): string[] {
  const { program, home, folder, files, seat, briefing, resume, write } = launch;
  const { settings, rest } = splitArguments(seat.args ?? []);
  const flagsFor = (wanted: (key: string) => boolean): string[] => [
    ...configFlags(config, wanted),
    ...settings.flatMap((setting) => (wanted(setting.split(/[.=]/)[0] ?? "") ? ["-c", setting] : [])),
  ];
  const setup: BridgeSetup = {
    ...{ program, folder, briefing, cwd: seat.cwd, resume: resume?.id, allow: seat.allow ?? [] },
    args: rest,
    flags: flagsFor((key) => !PERMISSION_KEY.test(key)),
    permissionFlags: flagsFor((key) => PERMISSION_KEY.test(key)),
    spendFile: spendFile(home, seat.name),
    threadConfig: { shell_environment_policy },
    sockets: {
      inbox: agentSocket(home, seat.name, "inbox"),
      server: agentSocket(home, seat.name, "server"),
      relay: agentSocket(home, seat.name, "relay"),
    },
    skills: copyResources(allSkills(seat), join(files, "skills")),
  };
  return [...programCommand("codex-bridge"), write("bridge.json", JSON.stringify(setup))];
}

/** Codex with no bridge: messages are typed, and it reports neither its state nor its conversation. */
function standalone({ program, seat, briefing, resume }: AgentLaunch, config: Settings, help: string): string[] {
  const instructions = [config.developer_instructions ?? [], briefing + fileList("Skills", allSkills(seat))];
  return [
    program,
    ...flag("resume", resume?.id),
    // A shared server would have another seat's environment.
    ...(help.includes("--no-daemon") ? ["--no-daemon"] : []),
    ...configFlags({ ...config, developer_instructions: instructions.flat().join("\n\n") }),
    ...(seat.args ?? []),
  ];
}

export const codex = agentRuntime({
  name: "codex",
  check: ({ seat }) => void fragmentsOf(seat),

  async launch(launch) {
    const secrets = new Secrets();
    const declared = configOf(launch, secrets);
    const config = mergeSettings([declared, await worktreeConfig(launch, declared)], false);
    const help = await launch.help();
    const reports = !launch.typed && help.includes("--remote") && help.includes("unix://");
    const warning = !reports && launch.seat.allow ? "permissions.allow has no effect on a typed Codex" : undefined;
    return {
      argv: reports ? bridged(launch, config) : standalone(launch, config, help),
      env: secrets.env,
      reports,
      warning,
    };
  },
});
