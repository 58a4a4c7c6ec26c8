import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, RigError } from "../../../api/errors.js";
import type { NodeStatus } from "../../../api/gen/rigmesh/v1/node.js";
import { keepHostName } from "../../../api/host-name.js";
import type { Argv } from "../../../platform/process/node-command.js";
import { runProcess } from "../../../platform/process/run.js";
import type { Client } from "../../core/client.js";
import { nodeStatus, stopNode } from "../../core/stop-node.js";
import { type Manager, type Step, serviceFor, withheldVariables } from "./definition.js";
import { launchd } from "./launchd.js";
import { systemd } from "./systemd.js";

const START_TIMEOUT_MS = 60_000;
/** systemd waits up to 90 s for a service to stop. */
const MANAGER_TIMEOUT_MS = 120_000;
const PAIRING_TIMEOUT_MS = 10_000;

export function managerFor({ home, env }: Client): Manager {
  const service = serviceFor(home, env);
  return process.platform === "darwin" ? launchd(service) : systemd(service, env);
}

/** Why the command failed, if it did. */
function failureOf(argv: Argv): Promise<string | undefined> {
  return runProcess(argv, { timeoutMs: MANAGER_TIMEOUT_MS }).then(
    ({ code, stderr }) => (code === 0 ? undefined : `${argv.join(" ")}: ${stderr.trim().replace(/\n+/g, ": ")}`),
    messageOf,
  );
}

function secretsNote({ home, env }: Client): string[] {
  const names = withheldVariables(env).join(", ");
  const file = join(home, "service.env");
  return names ? [`The service's file holds no secret. Seats that it restores get ${names} only from ${file}.`] : [];
}

/** Resolves to what the user should know of the steps that were refused. */
async function perform(steps: Step[]): Promise<string[]> {
  const notes: string[] = [];
  for (const { argv, ifRefused } of steps) {
    const failure = await failureOf(argv);
    if (!failure) continue;
    if (ifRefused === undefined) {
      throw new RigError(
        "service_manager_failed",
        `The service manager did not take the request (${failure}).`,
        "Run this in a login of your own, not through su or sudo. Without systemd or launchd, have your init run `rig daemon run --service`.",
      );
    }
    notes.push(ifRefused);
  }
  return notes.filter(Boolean);
}

/** The node's status as soon as it is `wanted`, or undefined if that takes too long. */
async function statusOnce(
  client: Client,
  timeoutMs: number,
  wanted: (status: NodeStatus) => boolean,
): Promise<NodeStatus | undefined> {
  for (const deadline = performance.now() + timeoutMs; performance.now() < deadline; await sleep(100)) {
    // A node that the service is replacing may hang up.
    const status = await nodeStatus(client).catch(() => undefined);
    if (status && wanted(status)) return status;
  }
  return undefined;
}

/**
 * `start` runs the node once from here, which saves its settings for the service and shows a bad one to the person who
 * typed it. Resolves once the service's own node serves.
 */
export async function install(
  client: Client,
  manager: Manager,
  start: () => Promise<unknown>,
): Promise<{ status: NodeStatus; notes: string[] }> {
  keepHostName(client.home, client.env);
  await perform([{ argv: manager.probe }]);
  await stopNode(client);
  await start();
  // A token that was given as a variable is not saved, so this node is the only one that can pair with it.
  await statusOnce(client, PAIRING_TIMEOUT_MS, ({ pending }) => pending.length === 0);
  await stopNode(client);
  mkdirSync(dirname(manager.file), { recursive: true });
  writeFileSync(manager.file, manager.text);
  const notes = [...(await perform(manager.install)), ...secretsNote(client)];
  const status = await statusOnce(client, START_TIMEOUT_MS, () => true);
  if (status) return { status, notes };
  throw new RigError(
    "node_unreachable",
    `${manager.file} is installed, but its node has not started.`,
    "Run `rig daemon run --service` to see why.",
  );
}

/** Resolves to whether there was a service. */
export async function uninstall(manager: Manager): Promise<boolean> {
  if (!existsSync(manager.file)) return false;
  await perform(manager.uninstall);
  rmSync(manager.file);
  return true;
}
