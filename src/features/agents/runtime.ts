import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { AGENT_CLIS } from "../../api/agent-clis.js";
import type { Environment } from "../../api/environment.js";
import { RigError } from "../../api/errors.js";
import { systemClock } from "../../base/clock.js";
import { credentials, secretsIn, urlPasswords } from "../../base/masker.js";
import { locateProgram } from "../../platform/process/find-program.js";
import { runProcess } from "../../platform/process/run.js";
import { resetPromptFolder } from "../seats/runtimes/asking/protocol.js";
import type { LaunchRequest, Runtime } from "../seats/runtimes/runtime.js";
import type { Resource } from "../seats/spec/plan.js";
import { briefing } from "./briefing.js";
import { AgentChannel, type ChannelOptions } from "./channel.js";
import { beginJournal, toResume, wasReceived } from "./conversation.js";
import { listConversations } from "./conversation-list.js";
import { agentFolder, forgetAgent } from "./folder.js";
import { type Conversation, Journal, record } from "./journal.js";
import { RIG_SERVER } from "./mcp.js";
import { SecretPrints } from "./secret-prints.js";

/** Set to `typed` in a seat's `env`, it puts guarded typing in place of the agent's own channel. */
const CHANNEL_VARIABLE = "RIGMESH_AGENT_CHANNEL";
const HELP_MS = 30_000;

/** A launch's request, with its seat cut down to the resources that apply this time. */
export interface AgentLaunch extends LaunchRequest {
  program: string;
  /** The folder of the seat's journal. */
  folder: string;
  /** An empty folder for the files of this launch. */
  files: string;
  briefing: string;
  resume?: Conversation;
  typed: boolean;
  /** Writes a file in `files`, and gives its path. */
  write(name: string, content: string): string;
  /** The program's `--help`, which tells what this version can do. */
  help(): Promise<string>;
}

/** What is particular to one agent CLI. */
export interface Agent extends ChannelOptions {
  name: keyof typeof AGENT_CLIS;
  /** Throws what would make `launch` fail. */
  check?(request: LaunchRequest): void;
  /** `env` adds to the seat's. With `reports`, the agent is not ready until it says so in the journal. */
  launch(launch: AgentLaunch): Promise<{ argv: string[]; env: Environment; reports: boolean; warning?: string }>;
}

function findAgent({ name }: Agent, { seat, env }: LaunchRequest): string {
  const { program, install } = AGENT_CLIS[name];
  const found = locateProgram(program, seat.cwd, env.PATH ?? "");
  if (found) return found;
  const message = `${seat.name} runs "${program}", which is not on your PATH.`;
  throw new RigError("program_not_found", message, `Install it with \`${install}\`.`);
}

function secretsOf({ env, rig }: LaunchRequest): string[] {
  const servers = Object.values(rig.mcpServers).flatMap((server) =>
    "url" in server ? [...urlPasswords(server.url), ...credentials(server.headers)] : credentials(server.env),
  );
  return [...secretsIn(env), ...servers];
}

function prepareLaunch(agent: Agent, request: LaunchRequest, resume: Conversation | undefined): AgentLaunch {
  // A restore that has no conversation to resume also gets the resources meant for a fresh start.
  const applies = ({ appliesOn }: Resource): boolean =>
    appliesOn?.some((occasion) => occasion === request.occasion || (occasion === "fresh_start" && !resume)) ?? true;
  const { guidance, skills } = request.seat;
  const seat = { ...request.seat, guidance: guidance.filter(applies), skills: skills.filter(applies) };
  const program = findAgent(agent, request);
  const folder = agentFolder(request.home, seat.name);
  const files = join(folder, "launch");
  rmSync(files, { recursive: true, force: true });
  mkdirSync(files, { recursive: true, mode: 0o700 });
  return {
    ...{ ...request, seat, program, folder, files, resume },
    briefing: briefing({ ...request, seat }),
    typed: request.env[CHANNEL_VARIABLE] === "typed",
    write(name, content) {
      const path = join(files, name);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, content, { mode: 0o600 });
      return path;
    },
    // A program that cannot even print its help will say why in its pane.
    help: () =>
      runProcess([program, "--help"], { cwd: files, env: request.env, timeoutMs: HELP_MS }).then(
        ({ stdout }) => stdout,
        () => "",
      ),
  };
}

/** All that the real agents share. */
export function agentRuntime(agent: Agent): Runtime {
  return {
    check(request) {
      findAgent(agent, request);
      if (Object.hasOwn(request.rig.mcpServers, RIG_SERVER)) {
        const message = `The MCP server name "${RIG_SERVER}" is taken by the one that every agent is given.`;
        throw new RigError("invalid_file", message, `Rename it under mcp_servers in ${request.rig.file}.`);
      }
      agent.check?.(request);
    },

    async launch(request) {
      const { home, seat } = request;
      const last = new Journal(agentFolder(home, seat.name)).report;
      // This saves them, before the journal that names them is replaced.
      listConversations(agentFolder(home, seat.name));
      const { resume, note } = request.adopt ? { resume: await request.adopt() } : toResume(request, last);
      const launch = prepareLaunch(agent, request, resume);
      const { argv, env, reports, warning } = await agent.launch(launch);
      resetPromptFolder(home, seat.name, !launch.typed);
      new SecretPrints(launch.folder).add(secretsOf(request)).save();
      const facts = { runtime: seat.runtime, cwd: seat.cwd, typed: launch.typed };
      beginJournal(
        launch.folder,
        {
          launch: facts,
          launchedAt: systemClock.now(),
          conversation: resume,
          hasTools: false,
          ...(reports && { state: "unknown" }),
        },
        last,
      );
      return {
        argv,
        env: { ...request.env, ...env },
        resumed: resume !== undefined,
        note: [note, warning].filter(Boolean).join("; "),
        undo: () => record(launch.folder, { launch: last.launch, conversation: last.conversation }),
      };
    },

    connect: (pane, seat, changed, context) =>
      new AgentChannel(pane, agentFolder(context.home, seat.name), changed, context, agent),

    forget(home, seat) {
      forgetAgent(home, seat);
      resetPromptFolder(home, seat, false);
    },

    wasDelivered(home, seat, key) {
      const { handed } = new Journal(agentFolder(home, seat.name)).report;
      // After "no", `deliver` is called again. It then waits for the receipt, and does not post a second copy.
      return handed?.key === key ? (wasReceived(handed) ? "yes" : "no") : undefined;
    },
  };
}
