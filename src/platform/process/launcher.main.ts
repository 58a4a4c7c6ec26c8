// Runs programs for the node, as launcher.ts asks. It ends with its channel, and leaves what still runs to the next node.
import { RigError } from "../../api/errors.js";
import type { LauncherReply, LauncherRequest } from "./launcher.js";
import { runTree } from "./run-tree.js";

const running = new Map<number, AbortController>();

function send(reply: LauncherReply): Promise<unknown> {
  return new Promise((resolve) => process.send?.(reply, undefined, undefined, resolve));
}

process.on("message", async ({ id, tree }: LauncherRequest) => {
  if (!tree) return running.get(id)?.abort();
  const abort = new AbortController();
  running.set(id, abort);
  try {
    const exit = await runTree(tree, {
      stdout: (chunk) => send({ id, stream: "stdout", chunk }),
      stderr: (chunk) => send({ id, stream: "stderr", chunk }),
      signal: abort.signal,
    });
    await send({ id, exit });
  } catch (error) {
    await send({ id, error: RigError.from(error).toJSON() });
  } finally {
    running.delete(id);
  }
});
process.on("disconnect", () => process.exit());
void send("ready");
