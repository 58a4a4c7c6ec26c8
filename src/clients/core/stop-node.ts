import { readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { RigError } from "../../api/errors.js";
import type { NodeStatus } from "../../api/gen/rigmesh/v1/node.js";
import { NodeRpc } from "../../api/services.js";
import type { Client } from "./client.js";
import { isRunning } from "./start-node.js";

const ANSWER_TIMEOUT_MS = 10_000;
const STOP_TIMEOUT_MS = 15_000;

async function ifRunning(
  client: Client,
  method: typeof NodeRpc.status | typeof NodeRpc.stop,
): Promise<NodeStatus | undefined> {
  try {
    return await client.call(method, {}, { start: false, timeoutMs: ANSWER_TIMEOUT_MS });
  } catch (error) {
    if (error instanceof RigError && error.fields.sent === false) return undefined;
    throw error;
  }
}

/** Undefined if no node is running. It starts none. */
export function nodeStatus(client: Client): Promise<NodeStatus | undefined> {
  return ifRunning(client, NodeRpc.status);
}

/** Resolves, to the node's last status, once it has let go of its home, port and database. */
export async function stopNode(client: Client): Promise<NodeStatus | undefined> {
  const status = await ifRunning(client, NodeRpc.stop);
  if (!status) return undefined;
  const folder = join(client.home, "lock");
  const locks = readdirSync(folder);
  const deadline = performance.now() + STOP_TIMEOUT_MS;
  // The lock is the last thing that a node gives up. Its pid may linger where nothing reaps orphans.
  while (readdirSync(folder).some((lock) => locks.includes(lock)) && isRunning(status.pid)) {
    if (performance.now() > deadline) {
      throw new RigError(
        "timeout",
        `The node (pid ${status.pid}) has not stopped.`,
        `End it with \`kill -9 ${status.pid}\`; nothing stored is lost.`,
      );
    }
    await sleep(10);
  }
  await client.close();
  return status;
}
