import { once } from "node:events";
import { Metadata, type ServerWritableStream } from "@grpc/grpc-js";
import { type Event, EventPage, ReadEventsRequest, type WatchEventsRequest } from "../api/gen/rigmesh/v1/events.js";
import { decode, encode, pathOf } from "../api/rpc.js";
import { EventRpc } from "../api/services.js";
import { grpcFailure } from "../platform/grpc/status.js";
import { headerOf } from "./call-header.js";
import type { Router } from "./router.js";

const WAIT_MS = 60_000;

/** Serves the stream with long polls through the router, so that it reaches a linked host as any call does. */
export function watchEvents(
  router: Router,
): (stream: ServerWritableStream<WatchEventsRequest, Event>) => Promise<void> {
  return async (stream) => {
    const abort = new AbortController();
    stream.on("cancelled", () => abort.abort());
    try {
      const header = headerOf(stream.metadata);
      // The first read does not wait, so that the response headers tell the caller that the watch has begun.
      for (let { after } = stream.request, waitMs = 0; !abort.signal.aborted; waitMs = WAIT_MS) {
        const request = encode(ReadEventsRequest, { ...stream.request, after, waitMs });
        const page = decode(EventPage, await router.serve({ path: pathOf(EventRpc.read), header, request }, abort));
        if (waitMs === 0) stream.sendMetadata(new Metadata());
        for (const event of page.events) if (!stream.write(event)) await once(stream, "drain", abort);
        after = page.cursor;
      }
    } catch (error) {
      stream.emit("error", grpcFailure(error, "stock"));
    }
  };
}
