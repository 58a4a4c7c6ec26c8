import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { CallToolResult } from "@modelcontextprotocol/client";
import { RigError } from "../../api/errors.js";
import { mintMessageId } from "../../api/ids.js";
import type { Address } from "../../api/names.js";
import { backoffMs } from "../../base/backoff.js";
import type { Clock } from "../../base/clock.js";
import { type JsonObject, stringifyJson } from "../../base/json.js";
import type { Log } from "../../base/log.js";
import { Masker } from "../../base/masker.js";
import { Pool } from "../../platform/mcp/pool.js";
import { outage } from "../../platform/store/database.js";
import { abridged } from "../runs/output.js";
import type { LogLevel } from "../runs/plan.js";
import { storedError } from "../runs/transitions.js";
import { checkTaskId } from "../state/checks.js";
import type { State } from "../state/state.js";
import { attemptCall, outcomeOf, type ToolCall } from "./attempt.js";

export interface McpCall extends ToolCall {
  caller: Address;
  step?: string;
  attempts: number;
  /** The caller says that the tool may run twice, whatever the server says. */
  idempotent: boolean;
  log?(level: LogLevel, text: string): void;
}

const BETWEEN_ATTEMPTS = { firstMs: 400, maxMs: 5000 };
const RECORD_AGAIN_MS = 500;

function inDoubt({ code, message, hint, fields }: RigError): RigError {
  const advice = "If running it twice does no harm, say so with `idempotent: true` or --idempotent.";
  return new RigError(code, message, `The tool may have run, so it was not called again. ${advice} ${hint}`, fields);
}

/** Calls tools for steps and for `rig mcp call`. */
export class McpClient {
  readonly #pool: Pool;

  constructor(
    home: string,
    private readonly state: State,
    clock: Clock,
    private readonly log: Log,
  ) {
    this.#pool = new Pool(join(home, "mcp"), clock, log);
  }

  /** Resolves to the tool's result, once the call is in its task's state. The error is masked, and the result is not. */
  async call(call: McpCall): Promise<CallToolResult> {
    const { server, tool, task, step } = call;
    if (task !== undefined) checkTaskId(task);
    const masker = new Masker(server.secrets);
    const requestIds: string[] = [];
    const startedAt = performance.now();
    const answer = await this.#attempts(call, requestIds, masker).catch(RigError.from);
    const error = answer instanceof RigError ? RigError.parse(JSON.stringify(storedError(answer, masker))) : undefined;
    await this.#record(call, {
      server: server.name,
      tool: masker.text(tool),
      arguments: abridged(masker.json(call.arguments)),
      duration_ms: Math.round(performance.now() - startedAt),
      outcome: outcomeOf(error),
      error: error?.message ?? null,
      result: abridged(masker.json(error ? null : answer)),
      attempts: requestIds.length,
      request_ids: requestIds,
      step: step ?? null,
    });
    if (answer instanceof RigError) throw error;
    return answer;
  }

  stop(): Promise<void> {
    return this.#pool.stop();
  }

  async #attempts(call: McpCall, requestIds: string[], masker: Masker): Promise<CallToolResult | RigError> {
    for (let attempt = 1; ; attempt++) {
      const requestId = mintMessageId();
      requestIds.push(requestId);
      call.log?.("info", `calling ${call.tool} of ${call.server.name} (request ${requestId})`);
      const attempted = await attemptCall(this.#pool, call, requestId);
      if ("result" in attempted) return attempted.result;
      const { error, fate } = attempted.failure;
      call.log?.("warn", masker.text(`request ${requestId}: ${error.message}`));
      if (fate === "settled" || attempt >= call.attempts || call.signal.aborted) return error;
      if (fate === "unknown" && !attempted.repeatable && !call.idempotent) return inDoubt(error);
      await sleep(backoffMs(BETWEEN_ATTEMPTS, attempt), 0, { signal: call.signal }).catch(() => {});
      if (call.signal.aborted) return error;
    }
  }

  /** The tool has run by now, so its result waits out an outage of the database rather than be lost to it. */
  async #record({ task, server, caller, signal }: McpCall, payload: JsonObject): Promise<void> {
    if (task === undefined) return;
    // No step's name holds a colon.
    const put = { writeId: randomUUID(), taskId: task, key: `mcp:${server.name}`, dependencies: [] };
    for (;;) {
      try {
        await this.state.put({ ...put, payloadJson: stringifyJson(payload) }, caller);
        return;
      } catch (err) {
        if (signal.aborted || !outage(err)) return this.log.error({ err, task }, "an MCP call was not recorded");
        await sleep(RECORD_AGAIN_MS);
      }
    }
  }
}
