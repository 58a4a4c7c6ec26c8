import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { LIMITS } from "../../api/limits.js";
import { Client } from "../core/client.js";
import { createServer } from "./server.js";

// At the end of input, calls that wait are canceled and the others are answered. Then nothing keeps the process.
const gone = new AbortController();
process.stdin.on("end", () => gone.abort());
process.stdout.on("error", () => process.exit());

const transport = new StdioServerTransport(process.stdin, process.stdout, { maxBufferSize: LIMITS.rpcBytes });
void createServer(new Client(), gone.signal).connect(transport);
