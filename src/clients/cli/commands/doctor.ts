import type { Command } from "@commander-js/extra-typings";
import { AGENT_CLIS } from "../../../api/agent-clis.js";
import { failedCheck, passedCheck } from "../../../api/checks.js";
import { RigError } from "../../../api/errors.js";
import type { Check } from "../../../api/gen/rigmesh/v1/hosts.js";
import { homeFrom, socketPath } from "../../../api/home.js";
import { HostRpc, NodeRpc } from "../../../api/services.js";
import { VERSION } from "../../../base/version.js";
import { locateProgram } from "../../../platform/process/find-program.js";
import { serverProblem } from "../../../platform/tmux/health.js";
import { printChecks } from "../checks.js";
import { withProgress } from "../output.js";
import { rig, verb } from "../verb.js";
import { atLeast, isGitRecent, versionOf } from "../versions.js";

/** The check reads the whole database. */
const DATABASE_TIMEOUT_MS = 600_000;

function finding(name: string, error: ConstructorParameters<typeof RigError>, status?: "warn"): Check {
  return failedCheck(name, new RigError(...error), status);
}

/** For a program that only some features need. */
function lacking(program: string, message: string, hint: string): Check {
  return finding(program, ["program_not_found", message, hint], "warn");
}

async function programChecks(): Promise<Check[]> {
  const [tmux, git] = await Promise.all([versionOf("tmux", "-V"), versionOf("git", "--version")]);
  const script = locateProgram("script", "/", process.env.PATH ?? "");
  const agents = Object.values(AGENT_CLIS).map(async ({ program, install }) => {
    const version = await versionOf(program, "--version");
    return version === undefined
      ? lacking(program, "It is not installed; only seats of that runtime need it.", `Run \`${install}\`.`)
      : passedCheck(program, version);
  });
  return [
    atLeast(process.version, 20, 19)
      ? passedCheck("Node.js", process.version)
      : finding("Node.js", ["program_not_found", `${process.version} is too old.`, "Install Node.js 20.19 or later."]),
    tmux && atLeast(tmux, 3, 2)
      ? passedCheck("tmux", tmux)
      : finding("tmux", [
          "program_not_found",
          tmux ? `${tmux} is too old.` : "It is not installed.",
          "Install tmux 3.2 or later: `sudo apt-get install tmux` or `brew install tmux`.",
        ]),
    isGitRecent(git)
      ? passedCheck("git", git)
      : lacking("git", "Worktrees, branches and the merge queue need git 2.38 or later.", "Install it."),
    script
      ? passedCheck("script", script)
      : lacking("script", "Terminals in the dashboard and from other hosts need it.", "Install util-linux."),
    ...(await Promise.all(agents)),
  ];
}

function databaseCheck(database: string): Promise<Check> {
  return rig.call(NodeRpc.checkDatabase, {}, { timeoutMs: DATABASE_TIMEOUT_MS }).then(
    () => passedCheck("database", database),
    (thrown) => {
      const error = RigError.from(thrown);
      // A node from before an upgrade does not know the call.
      return failedCheck("database", error, error.code === "protocol_mismatch" ? "warn" : "fail");
    },
  );
}

async function tmuxServerChecks(): Promise<Check[]> {
  const problem = await serverProblem(socketPath(homeFrom(process.env), "tmux.sock"));
  return problem ? [failedCheck("tmux server", problem)] : [];
}

async function nodeChecks(): Promise<Check[]> {
  const status = await rig.call(NodeRpc.status, {});
  const { hosts } = await rig.call(HostRpc.list, { waitMs: 2000 });
  return [
    status.semver === VERSION
      ? passedCheck("node", `${status.selfHostId}, pid ${status.pid}`)
      : finding(
          "node",
          [
            "protocol_mismatch",
            `It runs ${status.semver}, and this command is ${VERSION}.`,
            "Run `rig daemon stop && rig daemon start`; seats keep running.",
          ],
          "warn",
        ),
    await databaseCheck(status.database),
    passedCheck("port", `Listening on ${status.url}`),
    ...status.pending.map((problem) =>
      finding("declared", ["timeout", `Still trying ${problem}`, "The node tries again by itself."], "warn"),
    ),
    ...hosts.map(({ id, status, problem, backlog }) =>
      status === "up"
        ? passedCheck("link", `${id} is up.`)
        : finding(
            "link",
            [
              "host_unreachable",
              `${id} is down, with ${backlog} waiting. ${problem ?? ""}`.trim(),
              `Run \`rig host doctor ${id}\`.`,
            ],
            "warn",
          ),
    ),
  ];
}

/** A node that cannot start says which of its needs is the cause. */
function startFailure(thrown: unknown): Check[] {
  const error = RigError.from(thrown);
  const part = /database|identity|schema|disk/.test(error.code)
    ? "database"
    : /port|bind/.test(error.code)
      ? "port"
      : "node";
  return [failedCheck(part, error)];
}

export function register(program: Command): void {
  verb(program, "doctor", "Check this host, and give a fix for each finding", ["rig doctor"]).action(
    async (options) => {
      const checks = await withProgress(
        "Checking",
        Promise.all([programChecks(), tmuxServerChecks(), nodeChecks().catch(startFailure)]),
      );
      printChecks(options, checks.flat());
    },
  );
}
