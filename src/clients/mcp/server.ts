import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import {
  CallToolRequestSchema,
  type CallToolResult,
  ErrorCode,
  ListToolsRequestSchema,
  McpError,
} from "@modelcontextprotocol/sdk/types.js";
import { RigError } from "../../api/errors.js";
import { VERSION } from "../../base/version.js";
import type { Client } from "../core/client.js";
import type { Tool } from "./tool.js";
import { chatroomTools } from "./tools/chatroom.js";
import { messageTools } from "./tools/messages.js";
import { queueTools } from "./tools/queue.js";
import { runTools } from "./tools/runs.js";
import { seatTools } from "./tools/seats.js";
import { stateTools } from "./tools/state.js";

const TOOLS: Tool[] = [...seatTools, ...messageTools, ...queueTools, ...chatroomTools, ...stateTools, ...runTools];

const INSTRUCTIONS = `These tools connect you to a team of agents. A seat is pod-member@rig, or pod-member@rig@host on a \
linked host. Other seats see only what you send through these tools. Send a message to ask or answer, and create a queue \
item for work that someone must own. Messages and new items reach you by themselves, so do not poll.`;

/** The SDK's plain `Server`, because its `McpServer` would word bad arguments in a second shape of error. */
export function createServer(client: Client, gone: AbortSignal): Server {
  const server = new Server(
    { name: "rigmesh", version: VERSION },
    { capabilities: { tools: {} }, instructions: INSTRUCTIONS },
  );
  server.setRequestHandler(ListToolsRequestSchema, () => ({ tools: TOOLS.map((tool) => tool.describe()) }));
  server.setRequestHandler(CallToolRequestSchema, async ({ params }, extra): Promise<CallToolResult> => {
    const tool = TOOLS.find(({ name }) => name === params.name);
    if (!tool) throw new McpError(ErrorCode.InvalidParams, `There is no tool ${params.name}.`);
    const signal = AbortSignal.any([extra.signal, gone]);
    try {
      return { content: [{ type: "text", text: await tool.call(params.arguments ?? {}, { client, signal }) }] };
    } catch (error) {
      return { content: [{ type: "text", text: JSON.stringify(RigError.from(error)) }], isError: true };
    }
  });
  return server;
}
