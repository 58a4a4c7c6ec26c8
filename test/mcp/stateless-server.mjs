// An MCP server that speaks only revision 2026-07-28. As a program it serves stdin and stdout.
import { fromJsonSchema, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

export function statelessServer() {
  const server = new McpServer({ name: "stateless", version: "1" });
  // Over HTTP, a call is refused unless it repeats this argument in a header.
  const inputSchema = fromJsonSchema({
    type: "object",
    properties: { region: { type: "string", "x-mcp-header": "Region" } },
  });
  server.registerTool("where", { inputSchema }, ({ region }) => ({
    content: [{ type: "text", text: `in ${region}` }],
  }));
  return server;
}

if (process.argv[1] === import.meta.filename) serveStdio(statelessServer, { legacy: "reject" });
