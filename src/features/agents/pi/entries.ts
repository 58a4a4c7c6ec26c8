import type { TranscriptEntry } from "../../../api/gen/rigmesh/v1/transcripts.js";
import { parseJson, stringifyJson } from "../../../base/json.js";
import { COMPACTED, textOf } from "../file-format.js";

interface Block {
  type: string;
  text?: string;
  id?: string;
  name?: string;
  arguments?: unknown;
}

interface Message {
  role: string;
  content: string | Block[];
  errorMessage?: string;
  toolName?: string;
  toolCallId?: string;
  isError?: boolean;
}

function answerEntries(at: string, { content, errorMessage }: Message): TranscriptEntry[] {
  const blocks: Block[] = typeof content === "string" ? [{ type: "text", text: content }] : content;
  const said = blocks.flatMap(({ type, text, id, name, arguments: input = {} }): TranscriptEntry[] => {
    if (type === "toolCall") return [{ at, kind: "tool_call", text: stringifyJson(input), tool: name, callId: id }];
    return type === "text" && text ? [{ at, kind: "answer", text }] : [];
  });
  return errorMessage ? [...said, { at, kind: "error", text: errorMessage }] : said;
}

export function entries(source: string): TranscriptEntry[] {
  const { type, timestamp: at, message }: { type: string; timestamp: string; message?: Message } = parseJson(source);
  if (type === "compaction") return [{ at, kind: "notice", text: COMPACTED }];
  switch (message?.role) {
    case "user":
      return [{ at, kind: "prompt", text: textOf(message.content) }];
    case "assistant":
      return answerEntries(at, message);
    case "toolResult": {
      const { content, toolName: tool, toolCallId: callId, isError: failed } = message;
      return [{ at, kind: "tool_result", text: textOf(content), tool, callId, failed }];
    }
    default:
      return [];
  }
}
