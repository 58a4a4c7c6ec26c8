import { setTimeout as sleep } from "node:timers/promises";
import { outputTooLarge } from "../output.js";
import { type Channel, type ChannelEvents, POLITE_MS } from "./channel.js";
import { patientFetch } from "./patient-fetch.js";
import { loadSdk } from "./sdk.js";
import type { HttpServer } from "./server.js";

/** Streamable HTTP. The SDK follows a redirect only within the origin, so the headers reach nobody else. */
export function httpChannel({ url, headers }: HttpServer, events: ChannelEvents): Channel {
  const transport = new (loadSdk().StreamableHTTPClientTransport)(url, {
    requestInit: { headers },
    fetch: (target, init) => patientFetch(target, init ?? {}, () => events.lost(outputTooLarge())),
  });
  return {
    transport,
    end: async (politely) => {
      // Closing aborts whatever is still being sent, such as the notice that a call was canceled.
      const farewell = transport.terminateSession().catch(() => {});
      await Promise.race([farewell, sleep(politely ? POLITE_MS : POLITE_MS / 5)]);
    },
  };
}
