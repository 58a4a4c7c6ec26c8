import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { WebSocket } from "ws";
import { mutex } from "../../../base/mutex.js";
import { sha256 } from "../../../base/secrets.js";
import type { Connection, Rpc, Thread } from "./connection.js";
import { keepPlan } from "./plan.js";
import { Prompts } from "./prompts.js";
import { followReplies } from "./replies.js";
import type { BridgeSetup } from "./setup.js";
import { sideThreadRecorder } from "./side-threads.js";
import type { Threads } from "./threads.js";
import type { Turns } from "./turns.js";

const OPENS_THREAD = /^thread\/(start|resume|fork)$/;

/** What we add to a request that opens a thread. */
async function additions(server: Connection, { method, params }: Rpc, setup: BridgeSetup): Promise<object> {
  const config = (await server.call("config/read", { cwd: setup.cwd })).result?.config ?? {};
  // The briefing is appended to the user's own instructions, which it would otherwise replace.
  const developerInstructions = [config.developer_instructions ?? [], setup.briefing].flat().join("\n\n");
  // Codex restores a thread's last permissions, so taking builtin:yolo out of a file would by itself do nothing.
  const everSet = join(setup.folder, "permissions-were-set");
  const undoing = method === "thread/resume" && params?.threadId === setup.resume && existsSync(everSet);
  if (setup.permissionFlags.length > 0) writeFileSync(everSet, "");
  else if (!undoing) return { developerInstructions };
  const profile = config.sandbox_mode ? null : config.default_permissions;
  return {
    developerInstructions,
    approvalPolicy: config.approval_policy ?? "on-request",
    approvalsReviewer: config.approvals_reviewer ?? "user",
    permissions: profile,
    sandbox: profile ? null : (config.sandbox_mode ?? "workspace-write"),
  };
}

/** A thread keeps the instructions that it began with, so a resumed one is told if they have changed. */
async function rebrief(server: Connection, thread: Thread, resumed: boolean, setup: BridgeSetup): Promise<void> {
  const file = join(setup.folder, "briefed");
  const briefed = `${thread.id} ${sha256(setup.briefing)}`;
  if (resumed && !(existsSync(file) && readFileSync(file, "utf8") === briefed)) {
    const content = [
      { type: "input_text", text: `This replaces what you were told of your seat.\n\n${setup.briefing}` },
    ];
    const items = [{ type: "message", role: "developer", content }];
    await server.call("thread/inject_items", { threadId: thread.id, items });
  }
  writeFileSync(file, briefed);
}

/**
 * Joins the terminal program to the app server. Standing between them is the one way to know which thread is on the
 * screen, and lets a thread be given its instructions and skills as it opens.
 */
export function relay(
  terminal: WebSocket,
  server: Connection,
  threads: Threads,
  turns: Turns,
  setup: BridgeSetup,
): void {
  const opening = new Map<Rpc["id"], string>();
  const prompts = new Prompts(server, setup);
  const replies = followReplies();
  const recordSideThreads = sideThreadRecorder(setup.spendFile);
  const [up, down] = [mutex(), mutex()];

  terminal.on("message", (data) =>
    up(async () => {
      const rpc: Rpc = JSON.parse(String(data));
      const { id, method = "", params } = rpc;
      if (!method) prompts.withdraw(id);
      if (!OPENS_THREAD.test(method) || !params || params.ephemeral) return server.socket.send(String(data));
      opening.set(id, method);
      await server.call("skills/extraRoots/set", { extraRoots: [setup.skills] });
      Object.assign(params, await additions(server, rpc, setup));
      params.config = { ...setup.threadConfig, ...params.config };
      server.socket.send(JSON.stringify(rpc));
    }),
  );

  server.listen((rpc, source) =>
    down(async () => {
      const method = rpc.method ? undefined : opening.get(rpc.id);
      const thread = rpc.result?.thread;
      if (method) opening.delete(rpc.id);
      // Titles and subagents have threads too.
      const main = method && thread && !thread.ephemeral && !thread.parentThreadId;
      if (main) await rebrief(server, thread, method !== "thread/start", setup);
      if (!prompts.fromServer(rpc)) terminal.send(source);
      replies(rpc);
      recordSideThreads(rpc);
      keepPlan(rpc, setup.folder, setup.cwd);
      if (main) turns.opened(thread.id, server, method !== "thread/start");
      else turns.notified(rpc);
      if (main) threads.opened(thread, server);
      else threads.notified(rpc);
    }),
  );

  terminal.on("error", () => {}).on("close", () => server.socket.close());
  server.socket.on("close", () => terminal.close());
}
