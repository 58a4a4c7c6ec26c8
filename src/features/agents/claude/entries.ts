import type { TranscriptEntry } from "../../../api/gen/rigmesh/v1/transcripts.js";
import { parseJson, stringifyJson } from "../../../base/json.js";
import { COMPACTED, type Content, textOf } from "../file-format.js";

interface Block {
  type: string;
  text?: string;
  id?: string;
  name?: string;
  input?: unknown;
  tool_use_id?: string;
  content?: Content;
  is_error?: boolean;
}

interface Line {
  type: string;
  subtype?: string;
  timestamp: string;
  isSidechain?: boolean;
  isMeta?: boolean;
  isCompactSummary?: boolean;
  isApiErrorMessage?: boolean;
  origin?: unknown;
  message?: { content: string | Block[] };
  /** A prompt that came during a turn is a `queued_command`. */
  attachment?: { type: string; prompt?: Content };
}

const SHOWN = /"type":"(user|assistant|queued_command)"|"compact_boundary"/;

function blockEntry(block: Block, { type, timestamp: at, isApiErrorMessage }: Line): TranscriptEntry[] {
  switch (block.type) {
    case "tool_use":
      return [{ at, kind: "tool_call", text: stringifyJson(block.input ?? {}), tool: block.name, callId: block.id }];
    case "tool_result":
      return [
        { at, kind: "tool_result", text: textOf(block.content), callId: block.tool_use_id, failed: block.is_error },
      ];
    case "thinking":
    case "redacted_thinking":
      return [];
    default:
      return [{ at, kind: type === "user" ? "prompt" : isApiErrorMessage ? "error" : "answer", text: textOf([block]) }];
  }
}

export function entries(source: string): TranscriptEntry[] {
  if (!SHOWN.test(source)) return [];
  const line: Line = parseJson(source);
  const { type, timestamp: at, message, attachment } = line;
  if (line.subtype === "compact_boundary") return [{ at, kind: "notice", text: COMPACTED }];
  if (attachment?.type === "queued_command") return [{ at, kind: "prompt", text: textOf(attachment.prompt) }];
  // What Claude Code adds by itself is `isMeta`. So is a message from its socket, but that has an origin.
  const added = line.isCompactSummary || (line.isMeta && !line.origin);
  if (!message || added || line.isSidechain || (type !== "user" && type !== "assistant")) return [];
  const blocks = typeof message.content === "string" ? [{ type: "text", text: message.content }] : message.content;
  return blocks.flatMap((block) => blockEntry(block, line));
}
