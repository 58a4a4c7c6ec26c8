// A bundle of its own, which `sdk.ts` loads for the first call: even unused, its source would cost the node time and memory.
export { Client } from "@modelcontextprotocol/sdk/client/index.js";
export { StreamableHTTPClientTransport, StreamableHTTPError } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
// It frames messages over any two streams, and leaves the process to us.
export { StdioServerTransport as StreamTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
export {
  CallToolResultSchema,
  ListToolsResultSchema,
  LoggingMessageNotificationSchema,
  McpError,
  ToolListChangedNotificationSchema,
} from "@modelcontextprotocol/sdk/types.js";
