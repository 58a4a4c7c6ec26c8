import type { TranscriptEntry } from "../../../api/gen/rigmesh/v1/transcripts.js";
import { stringifyJson } from "../../../base/json.js";
import { COMPACTED, type Content, textOf } from "../file-format.js";

interface Payload {
  type?: string;
  item?: { type: string; content?: Content };
  name?: string;
  call_id?: string;
  arguments?: string;
  input?: string;
  action?: unknown;
  output?: Content;
  error?: { message: string } | null;
}

const SHOWN = /"(response_item|item_completed|compacted|turn_aborted|task_complete)"/;
/** Messages are taken from the events, because the model's own items also hold all that Codex adds to them. */
const MESSAGE_KINDS: Partial<Record<string, string>> = { UserMessage: "prompt", AgentMessage: "answer" };

export function entries(source: string): TranscriptEntry[] {
  if (!SHOWN.test(source)) return [];
  const { type, timestamp: at, payload }: { type: string; timestamp: string; payload: Payload } = JSON.parse(source);
  if (type === "compacted") return [{ at, kind: "notice", text: COMPACTED }];
  const { item, name: tool, call_id: callId, error } = payload;
  switch (payload.type) {
    case "item_completed": {
      const kind = MESSAGE_KINDS[item?.type ?? ""];
      return kind ? [{ at, kind, text: textOf(item?.content) }] : [];
    }
    case "function_call":
    case "custom_tool_call":
      return [{ at, kind: "tool_call", text: payload.arguments ?? payload.input ?? "", tool, callId }];
    case "web_search_call":
      return [{ at, kind: "tool_call", text: stringifyJson(payload.action ?? {}), tool: "web_search" }];
    case "function_call_output":
    case "custom_tool_call_output":
      return [{ at, kind: "tool_result", text: textOf(payload.output), callId }];
    case "turn_aborted":
      return [{ at, kind: "notice", text: "the turn was interrupted" }];
    case "task_complete":
      return error ? [{ at, kind: "error", text: error.message }] : [];
    default:
      return [];
  }
}
