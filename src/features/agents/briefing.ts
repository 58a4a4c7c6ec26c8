import { readFileSync } from "node:fs";
import type { RosterSeat } from "../layouts/layout.js";
import type { LaunchRequest } from "../seats/runtimes/runtime.js";
import type { MergePlan } from "../seats/spec/merge.js";
import type { EdgeKind, Resource } from "../seats/spec/plan.js";
import { SeatWorktree } from "../seats/worktrees/seat-worktree.js";

type Briefed = Pick<LaunchRequest, "home" | "hostId" | "rig" | "team" | "seat">;

/** An edge as told to the seat at its start, and to the seat at its end. */
const RELATIONS: Record<EdgeKind, [string, string]> = {
  delegates_to: ["you give it work", "it gives you work"],
  spawned_by: ["it started you", "you started it"],
  can_observe: ["you watch its work", "it watches your work"],
  collaborates_with: ["you work together", "you work together"],
  escalates_to: ["you take problems to it", "it brings problems to you"],
};
const MAX_PEERS = 30;

const INSTRUCTIONS = `A message from another seat or from a person arrives as a prompt that begins with "From:". The sender does not see \
what you write here: to answer, call the rig_send tool with that "From:" address. That is what its last line, "Reply: rig send", \
means. Use the rig_* tools and not the \`rig\` command, which may need approval. Do not answer a mere acknowledgement.
Work that must not be dropped is a queue item. Give one with rig_queue_create. When you are given one, call \
rig_queue_claim, do it, and end with rig_queue_done, rig_queue_handoff or rig_queue_block. Files go with \`attach\`, and commits with \`branch\`.
After a restart or a compaction, call rig_whoami to see which items you hold. Look at what is already done, in your \
files and commits, and go on from there. Drop an item that is no longer yours.
Answers arrive by themselves, so end your turn rather than wait or poll. rig_whoami lists your team as it is now.`;

export function readText(path: string): string {
  return new TextDecoder().decode(readFileSync(path)).trim();
}

function describePeer({ rig, seat: self }: Briefed, peer: RosterSeat): string {
  const peerId = `${peer.pod}.${peer.member}`;
  const relations = rig.edges.flatMap(({ kind, from, to }) => {
    if (from === self.logicalId && to === peerId) return RELATIONS[kind][0];
    return from === peerId && to === self.logicalId ? RELATIONS[kind][1] : [];
  });
  const facts = [rig.part ? `on ${peer.host}` : [], peer.runtime, peer.role ?? [], ...new Set(relations)].flat();
  return `- ${peer.name}: ${facts.join("; ")}`;
}

function describePlace({ home, hostId, rig, seat }: Briefed): string {
  const pool = `You are one of the pool ${seat.pool}: an item for it goes to whichever replica calls rig_queue_next first.`;
  return [
    rig.part
      ? `You run on the host ${hostId}. Your rig spans hosts: a peer's name reaches it on any of them, but a path does not, so give files with \`attach\` and commits with \`branch\`.`
      : `You run on the host ${hostId}; seats on other hosts reach you as ${seat.name}@${hostId}.`,
    seat.worktree
      ? `You have a git worktree of your own: commit on its branch, ${new SeatWorktree(home, seat).branch}.`
      : [],
    seat.pool ? pool : [],
  ]
    .flat()
    .join(" ");
}

function describeMerging({ into, check, approve }: MergePlan): string {
  const conditions = [
    approve ? `${approve} has approved it` : [],
    check ? `\`${check}\` has passed on the result` : [],
  ];
  const when = conditions.flat().join(" and ");
  return `Work reaches ${into === "HEAD" ? "the project's branch" : into} only through the merge queue: commit it, call \
rig_merge, and end your turn. It lands${when && ` once ${when}`}, and you are told; or it comes back to you as an item. Never \
push, fetch, or merge into that branch yourself.`;
}

/** Who the agent is, who its peers are and how to reach them; then the seat's guidance, in layer order. */
export function briefing(request: Briefed): string {
  const { rig, team, seat } = request;
  const peers = team.filter(({ name }) => name !== seat.name);
  const listed = peers.slice(0, MAX_PEERS).map((peer) => describePeer(request, peer));
  if (peers.length > MAX_PEERS) listed.push(`- and ${peers.length - MAX_PEERS} more`);
  return [
    "# Your seat",
    `You are ${seat.name}, a seat in the rig "${rig.name}", a team of agents. ${rig.summary ?? ""}`.trim(),
    describePlace(request),
    seat.role ? `Your role: ${seat.role.trim()}` : [],
    peers.length > 0 ? ["Your peers:", ...listed].join("\n") : [],
    INSTRUCTIONS,
    rig.merge ? describeMerging(rig.merge) : [],
    seat.guidance.map(({ path }) => readText(path)),
  ]
    .flat()
    .join("\n\n");
}

/** For resources that an agent cannot load: it can still read them when they are needed. */
export function fileList(heading: string, resources: Resource[]): string {
  if (resources.length === 0) return "";
  const lines = resources.map(({ id, path }) => `- ${id}: ${path}`);
  return `\n\n# ${heading}\n\nRead one of these when a task calls for it.\n${lines.join("\n")}`;
}
