import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { Client } from "../core/client.js";
import { createServer } from "./server.js";
import { StdioTransport } from "./stdio.js";

// At the end of input, calls that wait are canceled and the others are answered. Then nothing keeps the process.
const gone = new AbortController();
process.stdin.on("end", () => gone.abort());
process.stdout.on("error", () => process.exit());

const client = new Client();
/** For the program that gives this server to a seat. */
export const toolsListed: Promise<void> = new Promise((listed) => {
  // The first message chooses the revision: 2026-07-28 has no handshake, and older ones begin with `initialize`.
  serveStdio(() => createServer(client, gone.signal, listed), { transport: new StdioTransport() });
});
