import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { Client } from "../core/client.js";
import { createServer } from "./server.js";
import { StdioTransport } from "./stdio.js";

// At the end of input, calls that wait are canceled and the others are answered. Then nothing keeps the process.
const gone = new AbortController();
process.stdin.on("end", () => gone.abort());
process.stdout.on("error", () => process.exit());

// The client's first message chooses the revision: 2026-07-28 has no handshake, and older ones begin with `initialize`.
const client = new Client();
serveStdio(() => createServer(client, gone.signal), { transport: new StdioTransport() });
