import { AGENT_CLIS } from "../../api/agent-clis.js";
import { RigError } from "../../api/errors.js";
import type { Adoption, AgentConversation } from "../../api/gen/rigmesh/v1/adoption.js";
import { isoTime } from "../../api/rpc.js";
import { allProcesses, withDescendants } from "../../platform/process/processes.js";
import { adoptConversation } from "../agents/conversation-files.js";
import { listConversations } from "../agents/conversation-list.js";
import { agentFolder } from "../agents/folder.js";
import { CONVERSATION_STORES, FILE_FORMATS } from "../agents/formats.js";
import { type Conversation, Journal } from "../agents/journal.js";
import { seatChange } from "../seats/launcher.js";
import type { LaunchRequest } from "../seats/runtimes/runtime.js";
import type { Seats } from "../seats/seats.js";
import { bringIn, type Candidate, findCandidates, firstPrompt } from "./candidates.js";
import { DETECTORS } from "./running.js";

const LISTED = 20;

/** How the seat would be started now. Its file and the caller's environment say where its agent keeps conversations. */
async function nextLaunch({ lifecycle }: Seats, seat: string, env: NodeJS.ProcessEnv): Promise<LaunchRequest> {
  const requests: LaunchRequest[] = [];
  await lifecycle.restart(seat, { env, plan: true, amend: (request) => requests.push(request) });
  const [request] = requests;
  if (!request) throw new Error(`no launch was planned for ${seat}`);
  return request;
}

/** By conversation: the seat that is in it, or will resume it. */
function seatsByConversation({ registry }: Seats, { home, seat }: LaunchRequest): Map<string | undefined, string> {
  const names = registry.all().flatMap(({ name }) => (registry.seat(name)?.plan.runtime === seat.runtime ? name : []));
  return new Map(names.map((name) => [new Journal(agentFolder(home, name)).report.conversation?.id, name]));
}

/** `last` means the user's own, so it passes over those that a seat began, such as the one that this seat is in. */
function lastFromOutside({ registry }: Seats, { home, seat }: LaunchRequest, all: Candidate[]): Candidate[] {
  const theirs = registry.all().flatMap(({ name }) => {
    return registry.seat(name)?.plan.runtime === seat.runtime ? listConversations(agentFolder(home, name)) : [];
  });
  const seatsOwn = new Set(theirs.flatMap(({ id, spentElsewhere }) => (spentElsewhere ? [] : id)));
  return all.filter(({ id }) => !seatsOwn.has(id)).slice(0, 1);
}

function choose(seats: Seats, request: LaunchRequest, all: Candidate[], session: string): Candidate {
  const typed = session.trim().toLowerCase();
  const [found, ...more] =
    typed === "last"
      ? lastFromOutside(seats, request, all)
      : all.filter(({ id }) => typed !== "" && id.toLowerCase().startsWith(typed));
  if (found && more.length === 0) return found;
  const { name, runtime, repository, cwd } = request.seat;
  const hint = `\`rig adopt ${name}\` lists them. For one from another folder, give the seat that \`cwd\`.`;
  const what = typed === "last" ? "that was begun outside rigmesh" : JSON.stringify(session.slice(0, 100));
  throw found
    ? new RigError("invalid_argument", `Several conversations begin with ${what}.`, "Give more of the id.")
    : new RigError("conversation_not_found", `${repository ?? cwd} has no ${runtime} conversation ${what}.`, hint);
}

/** Two programs in one conversation would each write a history that the other does not know. */
async function checkFree({ registry }: Seats, { seat, env }: LaunchRequest, conversation: Candidate): Promise<void> {
  const detector = DETECTORS[seat.runtime];
  const table = await allProcesses({ environments: false });
  // This seat is about to be stopped. Other seats' Pis would match by their folder, and their journals say better.
  const known = registry.all().flatMap(({ name }) => {
    const { pane } = registry.requireSeat(name);
    return pane?.alive && (name === seat.name || seat.runtime === "pi") ? pane.row.pid : [];
  });
  const ours = new Set(withDescendants(table, ({ pid }) => known.includes(pid)));
  const others = table.filter((entry) => !ours.has(entry));
  const [pid] = (await detector?.find(conversation, others, env)) ?? [];
  if (!detector || pid === undefined) return;
  const message = `The conversation ${conversation.id} is in use by the process ${pid}.`;
  throw new RigError("conversation_in_use", message, detector.hint, { pid });
}

/** Lists the conversations that a seat could take, or restarts it in the one that `session` names. */
export async function adopt(
  seats: Seats,
  name: string,
  session: string | undefined,
  env: NodeJS.ProcessEnv,
): Promise<Adoption> {
  const request = await nextLaunch(seats, name, env);
  const { home, seat } = request;
  const [store, format] = [CONVERSATION_STORES[seat.runtime], FILE_FORMATS[seat.runtime]];
  if (!store || !format) {
    const hint = `Only these have conversations: ${Object.keys(AGENT_CLIS).join(", ")}.`;
    throw new RigError("invalid_argument", `The runtime of ${name} is ${seat.runtime}.`, hint);
  }
  const folder = seat.repository ?? seat.cwd;
  const all = await findCandidates(request, store);
  const holders = seatsByConversation(seats, request);
  const describe = async ({ id, file, modifiedAt }: Candidate): Promise<AgentConversation> => ({
    id,
    modifiedAt: isoTime(modifiedAt),
    firstPrompt: await firstPrompt(file, format),
    seat: holders.get(id),
  });
  if (session === undefined) return { folder, conversations: await Promise.all(all.slice(0, LISTED).map(describe)) };

  const chosen = choose(seats, request, all, session);
  const conversations = [{ ...(await describe(chosen)), seat: name }];
  const holder = holders.get(chosen.id);
  if (holder === name && seats.registry.seat(name)?.status === "running")
    return { folder, conversations, change: seatChange(seat, "running", "it was in it already") };
  if (holder !== undefined && holder !== name) {
    const hint = `Give that seat a new one with \`rig restart ${holder} --fresh\`, and run this again.`;
    throw new RigError("conversation_in_use", `The conversation ${chosen.id} is that of ${holder}.`, hint, {
      seat: holder,
    });
  }
  await checkFree(seats, request, chosen);

  const take = async (): Promise<Conversation> => {
    const conversation = await bringIn(chosen, request, store);
    await adoptConversation(home, seat, store, conversation);
    return conversation;
  };
  const change = await seats.lifecycle.restart(name, { env, amend: (launch) => (launch.adopt = take) });
  if (change.outcome !== "failed" && seat.restorePolicy !== "resume_if_possible") {
    const note = `its next start begins a new one, as its restore_policy is ${seat.restorePolicy}`;
    change.detail = [change.detail ?? [], note].flat().join("; ");
  }
  return { folder, conversations, change };
}
