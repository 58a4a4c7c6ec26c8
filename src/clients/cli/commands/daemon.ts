import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { type Command, Option } from "@commander-js/extra-typings";
import { RigError } from "../../../api/errors.js";
import type { NodeStatus } from "../../../api/gen/rigmesh/v1/node.js";
import { nodeLog } from "../../../api/home.js";
import { NodeRpc } from "../../../api/services.js";
import { isJson } from "../../../api/work.js";
import { startNode } from "../../core/start-node.js";
import { nodeStatus, stopNode } from "../../core/stop-node.js";
import { age, endWithReader, fields, output, withProgress } from "../output.js";
import { install, managerFor, uninstall } from "../service/install.js";
import { runNode } from "../service/run.js";
import { rig, verb, wholeNumber } from "../verb.js";

const bindOption = () => new Option("--host <address>", "the address to listen on (default: as before, or 127.0.0.1)");
const portOption = () => new Option("--port <n>", "the port to listen on (default: as before, or 7433)");

function withBind({ host, port }: { host?: string; port?: string }): NodeJS.ProcessEnv {
  return {
    ...process.env,
    PWD: process.cwd(),
    ...(host && { OPENRIG_HOST: host }),
    ...(port && { OPENRIG_PORT: port }),
  };
}

function describe(status: NodeStatus): string {
  return fields({
    Host: status.selfHostId,
    Node: `running for ${age(status.startedAt)} (pid ${status.pid}, rigmesh ${status.semver})`,
    Listening: status.url + (status.openToPeers ? ", and for peers on every interface" : ""),
    Database: status.database + (status.databaseAvailable ? "" : " (unreachable)"),
    Pairing: status.pairingOpen ? "open to holders of the token" : "closed (no OPENRIG_AUTH_BEARER_TOKEN)",
    Home: status.home,
    ...Object.fromEntries(status.pending.map((problem, index) => [`Pending ${index + 1}`, problem])),
  });
}

export function register(program: Command): void {
  const daemon = program.command("daemon").description("Start, stop and inspect this host's node");

  verb(daemon, "start", "Start the node in the background; returns once it serves", [
    "rig daemon start",
    "OPENRIG_AUTH_BEARER_TOKEN=$RIG_TOKEN rig daemon start --host 0.0.0.0",
  ])
    .addOption(bindOption())
    .addOption(portOption())
    .action(async (options) => {
      const env = withBind(options);
      const ours = await withProgress("Starting the node", startNode(rig.home, env, "serve"));
      const status = await rig.call(NodeRpc.status, {});
      const changed = ours ? [] : (await rig.call(NodeRpc.compareSettings, { env: settingsIn(env) })).changed;
      if (changed.length > 0) {
        throw new RigError(
          "node_already_running",
          `The node (pid ${status.pid}) is already running with another ${changed.join(", ")}.`,
          "Run `rig daemon stop`, then this command again. Seats keep running.",
        );
      }
      output(options, { running: true, ...status }, () => describe(status));
    });

  verb(daemon, "run", "Run the node in the foreground; meant for a service manager or a container", [
    "rig daemon run --port 7500",
  ])
    .addOption(bindOption())
    .addOption(portOption())
    .option("--service", "also replace a running node, read service.env in the home, and restore the rigs that were up")
    .action(async (options) => {
      Object.assign(process.env, withBind(options));
      await runNode(rig, options.service === true);
      // The node ends the process when it stops.
      await new Promise(() => {});
    });

  verb(
    daemon,
    "install",
    "Install the node as a service; systemd or launchd brings it and its rigs back after a reboot",
    ["rig daemon install", "OPENRIG_AUTH_BEARER_TOKEN_FILE=~/.rig-token rig daemon install --host 0.0.0.0"],
  )
    .addOption(bindOption())
    .addOption(portOption())
    .option("--print", "print the service's file, and change nothing")
    .action(async (options) => {
      const manager = managerFor(rig);
      const { file, text } = manager;
      if (options.print) return output(options, { file, text }, () => text.trimEnd());
      const installing = install(rig, manager, () => startNode(rig.home, withBind(options), "serve"));
      const { status, notes } = await withProgress("Installing the service", installing);
      output(options, { installed: true, file, notes, running: true, ...status }, () =>
        [`Installed ${file}.`, describe(status), ...notes].join("\n"),
      );
    });

  verb(daemon, "uninstall", "Stop and remove the service; seats keep running and data stays", [
    "rig daemon uninstall",
  ]).action(async (options) => {
    const manager = managerFor(rig);
    const removed = await withProgress("Removing the service", uninstall(manager));
    output(options, { installed: false, removed, file: manager.file }, () =>
      removed ? `Removed ${manager.file}.` : `No service is installed for ${rig.home}.`,
    );
  });

  verb(daemon, "stop", "Stop the node; seats keep running", ["rig daemon stop"]).action(async (options) => {
    const status = await withProgress("Stopping the node", stopNode(rig));
    output(options, { running: false, pid: status?.pid }, () =>
      status ? `Stopped the node (pid ${status.pid}).` : "The node is not running.",
    );
  });

  verb(daemon, "status", "Show whether the node is running, and with what; exits 2 if not", [
    "rig daemon status --json",
  ]).action(async (options) => {
    const status = await nodeStatus(rig);
    if (!status)
      throw new RigError("node_unreachable", "The node is not running.", "Start it with `rig daemon start`.", {
        running: false,
      });
    output(options, { running: true, ...status }, () => describe(status));
  });

  verb(daemon, "logs", "Print the end of the node's log, one JSON object a line", ["rig daemon logs -f"])
    .option("-f, --follow", "keep printing as it grows")
    .option("--lines <n>", "how many lines to begin with", wholeNumber, 200)
    .action(async (options) => {
      const file = nodeLog(rig.home);
      if (!existsSync(file)) {
        throw new RigError("file_not_found", `No node has run in ${rig.home}.`, "Start one with `rig daemon start`.");
      }
      endWithReader();
      const args = ["-n", String(options.lines), ...(options.follow ? ["-F"] : []), file];
      const tail = spawn("tail", args, { stdio: ["ignore", "pipe", "inherit"] });
      for (const signal of ["SIGTERM", "SIGHUP"]) process.once(signal, () => tail.kill());
      process.once("exit", () => tail.kill());
      if (!options.json || options.follow)
        return void (await once(
          tail.stdout.on("data", (chunk) => process.stdout.write(chunk)),
          "end",
        ));
      const lines = Buffer.concat(await tail.stdout.toArray())
        .toString()
        .split("\n")
        .filter(Boolean);
      // What a crashing node wrote to stderr is not JSON.
      output(
        options,
        lines.map((line) => (line.startsWith("{") && isJson(line) ? JSON.parse(line) : { msg: line })),
        () => "",
      );
    });
}

function settingsIn(env: NodeJS.ProcessEnv): Record<string, string | undefined> {
  return Object.fromEntries(Object.entries(env).filter(([name]) => name.startsWith("OPENRIG_") || name === "PWD"));
}
