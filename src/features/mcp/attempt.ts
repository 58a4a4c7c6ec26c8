import { once } from "node:events";
import type { CallToolResult, Tool } from "@modelcontextprotocol/client";
import { RigError } from "../../api/errors.js";
import type { JsonObject } from "../../base/json.js";
import { didYouMean } from "../../base/nearest.js";
import type { Connection } from "../../platform/mcp/connection.js";
import { CallFailure, failureOf } from "../../platform/mcp/failures.js";
import type { Pool } from "../../platform/mcp/pool.js";
import type { Server } from "../../platform/mcp/server.js";
import { abridged } from "../runs/output.js";

export interface ToolCall {
  server: Server;
  tool: string;
  arguments: JsonObject;
  task: string | undefined;
  /** The same for every attempt. The server gets it as `rigmesh/idempotency-key` in `_meta`. */
  key: string;
  /** For one attempt, with the start of the server if that is needed. */
  timeoutMs: number;
  signal: AbortSignal;
}

export type Attempted = { result: CallToolResult } | { failure: CallFailure; repeatable: boolean };

function toolError({ server, tool }: ToolCall, { content }: CallToolResult, tools: Tool[]): CallFailure {
  const said = content.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
  const names = tools.map(({ name }) => name);
  const listed = names.length === 0 || names.includes(tool);
  const hint = listed ? "Correct the arguments, or what the tool complains of." : didYouMean(tool, names);
  const message = `The tool ${tool} of ${server.name} failed${said ? `: ${said}` : "."}`;
  return new CallFailure(new RigError("mcp_tool_error", message, hint), "settled");
}

async function exchange(connection: Connection, call: ToolCall, requestId: string): Promise<Attempted> {
  // Its own signal: the SDK never stops listening, and would cancel a finished request when the run is.
  const abort = new AbortController();
  const cancel = (): void => abort.abort(new RigError("canceled", "The call was canceled.", "Call again if need be."));
  const timer = setTimeout(() => {
    const { message, hint } = connection.failure(`did not answer within ${call.timeoutMs / 1000} s.`);
    abort.abort(new RigError("timeout", message, `Give it a longer timeout, or find out what held it up. ${hint}`));
  }, call.timeoutMs);
  const aborted = once(abort.signal, "abort").then((): Tool[] => []);
  call.signal.addEventListener("abort", cancel);
  if (call.signal.aborted) cancel();
  let sent = false;
  let repeatable = false;
  try {
    const tools = await Promise.race([connection.tools(), aborted]);
    abort.signal.throwIfAborted();
    if (connection.lost) throw connection.lost;
    const tool = tools.find(({ name }) => name === call.tool);
    const hints = tool?.annotations;
    repeatable = hints?.readOnlyHint === true || hints?.idempotentHint === true;
    const _meta = { "rigmesh/request-id": requestId, "rigmesh/idempotency-key": call.key };
    sent = true;
    const result = await connection.call({ name: call.tool, arguments: call.arguments, _meta }, tool, abort.signal);
    return result.isError ? { failure: toolError(call, result, tools), repeatable } : { result };
  } catch (thrown) {
    const cause = abort.signal.aborted ? abort.signal.reason : (connection.lost ?? thrown);
    return { failure: failureOf(cause, sent, (what) => connection.failure(what)), repeatable };
  } finally {
    clearTimeout(timer);
    call.signal.removeEventListener("abort", cancel);
  }
}

/** One try, with its two lines in the server's log. A server that did not answer gets no further call, and is ended. */
export async function attemptCall(pool: Pool, call: ToolCall, requestId: string): Promise<Attempted> {
  const { connection, release } = await pool.lease(call.server);
  const { log } = connection;
  const about = { request_id: requestId, tool: call.tool, task: call.task };
  const startedAt = performance.now();
  log.write("request", { ...about, arguments: abridged(log.masker.json(call.arguments)) });
  const attempted = await exchange(connection, call, requestId);
  const error = "failure" in attempted ? attempted.failure.error : undefined;
  log.write("response", {
    ...about,
    duration_ms: Math.round(performance.now() - startedAt),
    outcome: outcomeOf(error),
    error: error && abridged(log.masker.json(error.message)),
  });
  await release(connection.ready && ("result" in attempted || attempted.failure.fate === "settled"));
  return attempted;
}

export function outcomeOf(error: RigError | undefined): "succeeded" | "failed" | "timeout" | "canceled" {
  if (!error) return "succeeded";
  return error.code === "timeout" || error.code === "canceled" ? error.code : "failed";
}
