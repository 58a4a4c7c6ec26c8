import {
  type JSONRPCMessage,
  ProtocolErrorCode,
  parseJSONRPCMessage,
  type Transport,
} from "@modelcontextprotocol/server";
import { messageOf } from "../../api/errors.js";
import { LIMITS, tooLarge } from "../../api/limits.js";
import { nestsDeeperThan, parseJson } from "../../base/json.js";
import { Lines } from "../../base/lines.js";

/**
 * Messages as lines on stdin and stdout. The SDK's own transport rounds long numbers, and drops the answers that are
 * still to come when the input ends.
 */
export class StdioTransport implements Transport {
  onmessage?: (message: JSONRPCMessage) => void;

  async start(): Promise<void> {
    const lines = new Lines(LIMITS.rpcBytes, (line, cut) => line.trim() && this.#receive(line, cut));
    process.stdin.setEncoding("utf8").on("data", (chunk: string) => lines.write(chunk));
  }

  async send(message: JSONRPCMessage): Promise<void> {
    process.stdout.write(`${JSON.stringify(message)}\n`);
  }

  async close(): Promise<void> {
    process.stdin.pause();
  }

  #receive(line: string, cut: boolean): void {
    try {
      if (cut) throw tooLarge("message", LIMITS.rpcBytes);
      // Keeping long numbers recurses. Data this deep needs none of that, as its tool will refuse it.
      const tooDeep = nestsDeeperThan(line, 2 * LIMITS.dataNesting);
      this.onmessage?.(parseJSONRPCMessage(tooDeep ? JSON.parse(line) : parseJson(line)));
    } catch (error) {
      void this.send({ jsonrpc: "2.0", error: { code: ProtocolErrorCode.ParseError, message: messageOf(error) } });
    }
  }
}
