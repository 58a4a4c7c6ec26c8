import type { Narrator } from "./narrator.js";
import type { ThrowawayHost } from "./throwaway-host.js";

const ORCH = "orch-main@rig-a";
const DEV = "dev-main@rig-b";
const ENVELOPE = /^From: .*?^\u21a9 Reply: rig send (\S+)[^\n]*/ms;

/** Starts two hosts and links them, on loopback. The laptop may manage the server. */
export async function showLink(story: Narrator, laptop: ThrowawayHost, server: ThrowawayHost): Promise<void> {
  story.heading(`Two hosts, ${laptop.id} and ${server.id}, each with its own node, database and tmux server`);
  const [{ url }] = await Promise.all([
    server.json<{ url: string }>(["daemon", "start"]),
    laptop.rig(["daemon", "start"]),
  ]);
  const invite = ["host", "invite", "--manage", "--address", new URL(url).host];
  story.prompt(server, `rig ${invite.join(" ")}`);
  const { code } = await server.json<{ code: string }>(invite);
  story.prompt(laptop, `rig host join ${code.slice(0, 24)}…`);
  story.say(await laptop.rig(["host", "join", code]), "  ");
}

/** A message from a seat on one host to a seat on the other, and its reply. */
export async function showExchange(story: Narrator, laptop: ThrowawayHost, server: ThrowawayHost): Promise<void> {
  /** Shows the envelope in a seat's pane, and returns the address on its reply line. */
  const arrival = async (host: ThrowawayHost, seat: string): Promise<string> => {
    const look = async (): Promise<RegExpExecArray | undefined> =>
      ENVELOPE.exec(await host.rig(["capture", seat])) ?? undefined;
    const [envelope, sender = ""] = await story.until(`a message in the pane of ${seat}`, look);
    story.box(`the pane of ${seat} on ${host.id}`, envelope);
    return sender;
  };

  story.heading("A message crosses hosts, signed with its origin, and its reply line leads back");
  await Promise.all([laptop.rig(["up", "rig-a.yaml"]), server.rig(["up", "rig-b.yaml"])]);
  await story.run(laptop, ["send", DEV, "ping", "--host", server.id], ORCH);
  await story.run(server, ["send", await arrival(server, DEV), "pong"], DEV);
  await arrival(laptop, ORCH);
  await Promise.all([laptop.rig(["down", "rig-a", "--delete"]), server.rig(["down", "rig-b", "--delete"])]);
}
