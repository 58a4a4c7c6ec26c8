import { type CallToolResult, ProtocolError, ProtocolErrorCode, Server } from "@modelcontextprotocol/server";
import type { NodeClient } from "../../api/client/node-client.js";
import { RigError } from "../../api/errors.js";
import { isOmitted } from "../../api/fields.js";
import { stringifyJson } from "../../base/json.js";
import { VERSION } from "../../base/version.js";
import { hintForTools } from "./hints.js";
import { callTool, TOOLS } from "./tool.js";

const INSTRUCTIONS = `These tools connect you to a team of agents. A seat is pod-member@rig, or pod-member@rig@host on a \
linked host. Other seats see only what you send through these tools. Send a message to ask or answer, and create a queue \
item for work that someone must own. Messages and new items reach you by themselves, so do not poll. \`host\` is a linked \
host's id (default: this host). Give an item's \`attempt\` from your claim to be refused if it was claimed again since.`;

/**
 * The SDK's plain `Server`, because its `McpServer` would word bad arguments in a second shape of error. `listed` is
 * called as the list of tools goes out, which has had to wait for the node.
 */
export function createServer(client: NodeClient, gone: AbortSignal, listed: () => void): Server {
  const server = new Server(
    { name: "rigmesh", version: VERSION },
    { capabilities: { tools: {} }, instructions: INSTRUCTIONS },
  );
  server.setRequestHandler("tools/list", async () => {
    const offered = await Promise.all(
      TOOLS.map(({ verb: { tool } }) => isOmitted(tool) || (tool.isOffered?.(client) ?? true)),
    );
    listed();
    return { tools: TOOLS.flatMap(({ definition }, index) => (offered[index] ? definition : [])) };
  });
  server.setRequestHandler("tools/call", async ({ params }, { mcpReq }): Promise<CallToolResult> => {
    const tool = TOOLS.find(({ definition }) => definition.name === params.name);
    if (!tool) throw new ProtocolError(ProtocolErrorCode.InvalidParams, `There is no tool ${params.name}.`);
    const signal = AbortSignal.any([mcpReq.signal, gone]);
    try {
      return { content: [{ type: "text", text: await callTool(tool, params.arguments ?? {}, { client, signal }) }] };
    } catch (thrown) {
      const error = RigError.from(thrown).toJSON();
      const text = stringifyJson({ ...error, hint: hintForTools(error.hint, tool) });
      return { content: [{ type: "text", text }], isError: true };
    }
  });
  return server;
}
