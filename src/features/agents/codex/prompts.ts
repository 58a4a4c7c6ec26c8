import { ask } from "../../seats/runtimes/asking/ask.js";
import { isPreapproved, plainCommands } from "../../seats/runtimes/asking/preapproved.js";
import type { Decision } from "../../seats/runtimes/asking/protocol.js";
import {
  ALWAYS,
  answerText,
  DENY,
  type Option,
  permission,
  question,
  refusal,
  type ToolUse,
} from "../../seats/runtimes/asking/questions.js";
import type { Connection } from "./connection.js";
import type { BridgeSetup } from "./setup.js";

interface FileChange {
  path: string;
  kind: { type: string; move_path?: string | null };
  diff: string;
}

/** What the app server's requests, and the notifications about them, hold. */
interface Params {
  threadId?: string;
  turnId?: string | null;
  itemId?: string;
  requestId?: RequestId;
  item?: { id?: string; type: string; changes?: FileChange[] };
  kind?: string;
  command?: string | null;
  cwd?: string | null;
  reason?: string | null;
  grantRoot?: string | null;
  networkApprovalContext?: object | null;
  additionalPermissions?: object | null;
  permissions?: Record<string, object | null>;
  questions?: Array<{ id: string; question: string; isSecret: boolean; options: Option[] | null }>;
  serverName?: string;
  message?: string;
  _meta?: { codex_approval_kind?: string; tool_params?: unknown } | null;
}

type RequestId = string | number | undefined;

interface Incoming {
  id?: RequestId;
  method?: string;
  params?: Params;
}

/** A request for permission: how to show it, and the result for each choice. */
interface Approval {
  use: Omit<ToolUse, "folder">;
  results: { allow: object; always: object; deny: object };
  /** Where Codex cannot remember an `always`, it is kept here under this key. */
  key?: string;
}

const COMMAND = "item/commandExecution/requestApproval";
const DECISIONS = {
  allow: { decision: "accept" },
  always: { decision: "acceptForSession" },
  deny: { decision: "decline" },
};
const SYSTEM_SHELL = /^(\/usr|\/usr\/local|\/opt\/homebrew)?\/bin\/(ba|z)?sh$/;

/** Codex runs a script as `/bin/bash -lc SCRIPT`. */
function scriptIn(command: string): string {
  const [[shell = "", option = "", script, extra] = [], second] = plainCommands(command) ?? [];
  return SYSTEM_SHELL.test(shell) && /^-l?c$/.test(option) && script && !extra && !second ? script : command;
}

function diffOf({ path, kind, diff }: FileChange): string {
  const mark = { add: "+", delete: "-" }[kind.type];
  return `--- ${path}\n+++ ${kind.move_path ?? path}\n${mark ? diff.replace(/^(?=.)/gms, mark) : diff}`;
}

function note(label: string, value: unknown): string | undefined {
  return value ? `${label}: ${typeof value === "string" ? value : JSON.stringify(value)}` : undefined;
}

/** Puts the app server's requests to an operator as well as to the terminal program. The first answer is the only one. */
export class Prompts {
  private readonly open = new Map<RequestId, AbortController>();
  /** A request names its patch only by id. */
  private readonly patches = new Map<string | undefined, FileChange[]>();
  private readonly always = new Set<string | undefined>();

  constructor(
    private readonly server: Connection,
    private readonly setup: BridgeSetup,
  ) {
    server.socket.on("close", () => {
      for (const request of this.open.values()) request.abort();
    });
  }

  /** True if it was answered here, and is not to be shown. */
  fromServer({ id, method, params = {} }: Incoming): boolean {
    const { item } = params;
    if (method === "item/started" && item?.changes) this.patches.set(item.id, item.changes);
    if (method === "item/completed") this.patches.delete(item?.id);
    if (method === "serverRequest/resolved") this.withdraw(params.requestId);
    if (id === undefined || !method || this.open.has(id)) return false;
    const approval = this.approvalOf(method, params);
    if (approval && (this.always.has(approval.key) || (method === COMMAND && this.isPreapproved(params)))) {
      this.server.socket.send(JSON.stringify({ id, result: approval.results.allow }));
      return true;
    }
    void this.ask(id, method, params, approval);
    return false;
  }

  /** The terminal program has answered the request `id`. */
  withdraw(id: RequestId): void {
    this.open.get(id)?.abort();
    this.open.delete(id);
  }

  private isPreapproved({ kind = "command", command, networkApprovalContext, additionalPermissions }: Params): boolean {
    if (kind !== "command" || networkApprovalContext || additionalPermissions) return false;
    return isPreapproved(scriptIn(command ?? ""), this.setup.allow);
  }

  private async ask(id: RequestId, method: string, params: Params, approval: Approval | undefined): Promise<void> {
    const request = new AbortController();
    this.open.set(id, request);
    const result = approval
      ? await this.askPermission(approval, params, request.signal)
      : method === "item/tool/requestUserInput" && (await this.askQuestions(params, request.signal));
    if (result) this.server.socket.send(JSON.stringify({ id, result }));
  }

  private approvalOf(method: string, params: Params): Approval | undefined {
    const notes = [
      note("Reason", params.reason),
      note("Network", params.networkApprovalContext),
      note("Also wants", params.additionalPermissions ?? params.grantRoot),
    ];
    if (method === COMMAND)
      return { use: { tool: "shell", what: scriptIn(params.command ?? ""), notes }, results: DECISIONS };
    const changes = this.patches.get(params.itemId);
    if (method === "item/fileChange/requestApproval" && changes) {
      const brief = changes.map(({ path }) => path).join(", ");
      return { use: { tool: "apply_patch", what: changes.map(diffOf).join("\n"), brief, notes }, results: DECISIONS };
    }
    if (method === "item/permissions/requestApproval") {
      const permissions = Object.fromEntries(Object.entries(params.permissions ?? {}).filter(([, wanted]) => wanted));
      const results = {
        allow: { permissions, scope: "turn" },
        always: { permissions, scope: "session" },
        deny: { permissions: {}, scope: "turn" },
      };
      return { use: { tool: "request_permissions", what: JSON.stringify(permissions, null, 2), notes }, results };
    }
    if (params._meta?.codex_approval_kind !== "mcp_tool_call") return undefined;
    const allow = { action: "accept", content: {} };
    const what = `${params.message}\n${JSON.stringify(params._meta.tool_params ?? {}, null, 2)}`;
    const results = { allow, always: allow, deny: { action: "decline" } };
    return {
      use: { tool: `the MCP server ${params.serverName}`, what },
      results,
      key: JSON.stringify([params.threadId, params.serverName, what]),
    };
  }

  private async askPermission(
    { use, results, key }: Approval,
    params: Params,
    withdrawn: AbortSignal,
  ): Promise<object | undefined> {
    const decision = await ask(permission({ ...use, folder: params.cwd ?? this.setup.cwd }), withdrawn);
    if (!decision) return undefined;
    if (key && decision.choice === ALWAYS.id) this.always.add(key);
    if (decision.choice !== DENY.id) return decision.choice === ALWAYS.id ? results.always : results.allow;
    if (decision.text?.trim()) this.explain(decision, params);
    return results.deny;
  }

  /** A refusal has no place for text, so that joins the turn just ahead of it. */
  private explain(decision: Decision, { threadId }: Params): void {
    const content = [{ type: "input_text", text: refusal(decision) }];
    void this.server.call("thread/inject_items", { threadId, items: [{ type: "message", role: "user", content }] });
  }

  private async askQuestions({ questions = [] }: Params, withdrawn: AbortSignal): Promise<object | undefined> {
    const answers: Record<string, { answers: string[] }> = {};
    for (const { id, question: text, options, isSecret } of questions) {
      const decision = await ask(question(text, options ?? [], isSecret ? "secret" : "plain"), withdrawn);
      if (!decision) return undefined;
      answers[id] = { answers: [answerText(decision, options ?? [])] };
    }
    return { answers };
  }
}
