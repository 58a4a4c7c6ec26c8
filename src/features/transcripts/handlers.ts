import { AGENT_CLIS } from "../../api/agent-clis.js";
import { entryText, lastLines } from "../../api/client/transcript.js";
import type { TranscriptRequest } from "../../api/gen/rigmesh/v1/transcripts.js";
import { TranscriptRpc } from "../../api/services.js";
import { Masker, secretsIn, urlPasswords } from "../../base/masker.js";
import { type Route, route } from "../../platform/grpc/route.js";
import { agentFolder } from "../agents/folder.js";
import { SecretPrints } from "../agents/secret-prints.js";
import { type Identity, seatToken } from "../hosts/identity.js";
import type { Seats } from "../seats/seats.js";
import { type ConversationPage, readConversation } from "./conversation.js";
import type { Transcripts } from "./transcripts.js";

interface Dependencies {
  home: string;
  transcripts: Transcripts;
  self: Identity;
  seats: Seats;
}

/** More than this in one entry is a list of addresses, which would take too long to mask one by one. */
const MOST_URL_PASSWORDS = 50;

export function transcriptRoutes({ home, transcripts, self, seats }: Dependencies): Route[] {
  async function pageOf({ seat, tail, before, screen }: TranscriptRequest): Promise<ConversationPage> {
    const isAgent = seats.registry.requireSeat(seat).plan.runtime in AGENT_CLIS;
    const folder = agentFolder(home, seat);
    // The node's own, too, for a seat that an earlier release started with no prints.
    const prints = new SecretPrints(folder).add(isAgent ? [seatToken(self, seat), ...secretsIn(process.env)] : []);
    const mask = (text: string): string =>
      new Masker([...new Set(urlPasswords(text))].slice(0, MOST_URL_PASSWORDS)).text(prints.mask(text));
    const page = isAgent && !screen && (await readConversation(folder, { before, enough: tail ?? Infinity, mask }));
    if (page) return page;
    const text = lastLines((await transcripts.read(seat)).join("\n"), tail);
    return { entries: [{ kind: "screen", text: isAgent ? mask(text) : text }] };
  }

  return [
    route(TranscriptRpc.read, async (request) => {
      const { entries, earlier } = await pageOf(request);
      const about = { sessionName: request.seat, host: self.id, earlier };
      if (request.entries) return { ...about, content: "", entries };
      return { ...about, content: lastLines(entries.map(entryText).join("\n"), request.tail), entries: [] };
    }),
  ];
}
