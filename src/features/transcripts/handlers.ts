import { AGENT_CLIS } from "../../api/agent-clis.js";
import { entryText, lastLines } from "../../api/client/transcript.js";
import type { TranscriptRequest } from "../../api/gen/rigmesh/v1/transcripts.js";
import { TranscriptRpc } from "../../api/services.js";
import { Masker, secretsIn, urlPasswords } from "../../base/masker.js";
import { type Route, route } from "../../platform/grpc/route.js";
import { agentFolder } from "../agents/folder.js";
import { SecretPrints } from "../agents/secret-prints.js";
import { type Identity, seatToken } from "../hosts/identity.js";
import type { Seat } from "../seats/seat.js";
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
  /** A seat that an earlier release started has no prints, so its pane is asked, and the node's own variables are added. */
  async function maskFor({ plan, pane }: Seat): Promise<(text: string) => string> {
    const prints = new SecretPrints(agentFolder(home, plan.name));
    if (prints.isEmpty) prints.add(secretsIn((await pane?.environment().catch(() => undefined)) ?? {}));
    prints.add([seatToken(self, plan.name), ...secretsIn(process.env)]);
    return (text) => new Masker([...new Set(urlPasswords(text))].slice(0, MOST_URL_PASSWORDS)).text(prints.mask(text));
  }

  async function pageOf({ seat: name, tail, before, screen }: TranscriptRequest): Promise<ConversationPage> {
    const seat = seats.registry.requireSeat(name);
    const mask = seat.plan.runtime in AGENT_CLIS ? await maskFor(seat) : undefined;
    const enough = tail ?? Number.POSITIVE_INFINITY;
    const page = mask && !screen && (await readConversation(agentFolder(home, name), { before, enough, mask }));
    if (page) return page;
    const text = lastLines((await transcripts.read(name)).join("\n"), tail);
    return { entries: [{ kind: "screen", text: mask?.(text) ?? text }] };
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
