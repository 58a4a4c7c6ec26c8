import { TranscriptRpc } from "../../api/services.js";
import { type Route, route } from "../../platform/grpc/route.js";
import type { Identity } from "../hosts/identity.js";
import type { Transcripts } from "./transcripts.js";

export function transcriptRoutes({ transcripts, self }: { transcripts: Transcripts; self: Identity }): Route[] {
  return [
    route(TranscriptRpc.read, async ({ seat, tail }) => {
      const lines = await transcripts.read(seat);
      const content = lines.slice(Math.max(0, lines.length - (tail ?? lines.length))).join("\n");
      return { sessionName: seat, host: self.id, content };
    }),
  ];
}
