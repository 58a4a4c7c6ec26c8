import { setTimeout as sleep } from "node:timers/promises";
import { RigError } from "../../../api/errors.js";
import { shellWords } from "../../../base/shell.js";
import { paint } from "../output.js";
import type { ThrowawayHost } from "./throwaway-host.js";

const ARRIVAL_TIMEOUT_MS = 15_000;
const ORCH = "orch-main@rig-a";
const DEV = "dev-main@rig-b";
const LEAD = "lead-main@shared";

/** Tells the story of two hosts through `say`. Every command in it is really run, and every pane really read. */
export async function tellStory(a: ThrowawayHost, b: ThrowawayHost, say: (line: string) => void): Promise<void> {
  const indented = (text: string, margin: string): string => text.replace(/^/gm, margin);
  const heading = (text: string): void => say(`\n${paint("bold", text)}`);
  const prompt = (host: ThrowawayHost, args: string[], seat?: string): void =>
    say(`${paint("cyan", `${seat ?? "you"} on ${host.id} $`)} rig ${shellWords(args)}`);
  const run = async (host: ThrowawayHost, args: string[], seat?: string): Promise<void> => {
    prompt(host, args, seat);
    say(indented(await host.rig(args, seat), "  "));
  };
  const envelopes = async (host: ThrowawayHost, seat: string, text: string): Promise<string[]> => {
    const pane = await host.rig(["capture", seat, "--lines", "200"]);
    return pane.match(/^From: .*?^\u21a9 Reply: [^\n]*/gms)?.filter((envelope) => envelope.includes(text)) ?? [];
  };
  /** Shows the envelope that holds `text`, and returns the triple on its reply line. */
  const arrival = async (host: ThrowawayHost, seat: string, text: string): Promise<string> => {
    for (const deadline = performance.now() + ARRIVAL_TIMEOUT_MS; performance.now() < deadline; await sleep(50)) {
      const [envelope] = await envelopes(host, seat, text);
      if (!envelope) continue;
      say(`${paint("dim", `  ┌ the pane of ${seat} on ${host.id}`)}\n${indented(envelope, paint("dim", "  │ "))}`);
      return /\u21a9 Reply: rig send (\S+)/.exec(envelope)?.[1] ?? "";
    }
    throw new RigError("timeout", `"${text}" did not reach ${seat} on ${host.id}.`, "Run `rig doctor`.");
  };

  heading(`Two hosts, ${a.id} and ${b.id}, each with its own node, database and tmux server`);
  const boot = async (host: ThrowawayHost, file: string): Promise<string> => {
    const { url } = await host.json<{ url: string }>(["daemon", "start"]);
    await Promise.all([file, "shared.yaml"].map((rigFile) => host.rig(["up", rigFile])));
    return url;
  };
  const [, url] = await Promise.all([boot(a, "rig-a.yaml"), boot(b, "rig-b.yaml")]);
  await run(a, ["host", "add", "--url", url, "--bearer-env", "OPENRIG_AUTH_BEARER_TOKEN"]);

  heading("A message crosses hosts, signed with its origin, and its reply line leads back");
  await run(a, ["send", DEV, "ping", "--host", b.id], ORCH);
  await run(b, ["send", await arrival(b, DEV, "ping"), "pong"], DEV);
  await arrival(a, ORCH, "pong");

  heading("Work goes into the queue of the host that will do it");
  const create = [
    "queue",
    "create",
    "--destination",
    DEV,
    "--host",
    b.id,
    "--summary",
    "Fix the login",
    "--body",
    "It rejects a + in an address.",
  ];
  prompt(a, create, ORCH);
  await a.rig(create, ORCH);
  for (const item of await b.json<Array<{ qitemId: string; sourceSession: string; tags: string[] }>>([
    "queue",
    "list",
  ])) {
    say(`  stored on ${b.id}: ${item.qitemId} from ${item.sourceSession}, tagged ${item.tags.join(", ")}`);
  }
  await arrival(b, DEV, "Queue handoff");

  heading("A broadcast carries the same signature");
  await run(a, ["broadcast", "Freeze at five", "--rig", "rig-b", "--host", b.id], ORCH);
  await arrival(b, DEV, "Freeze at five");

  heading(`Both hosts have a ${LEAD}: a reply finds the right one, and a bare name stays local`);
  await run(a, ["send", DEV, "Which of us?", "--host", b.id], LEAD);
  await run(b, ["send", await arrival(b, DEV, "Which of us?"), "The one who asked"], DEV);
  await arrival(a, LEAD, "The one who asked");
  say(`  copies in the pane of its namesake on ${b.id}: ${(await envelopes(b, LEAD, "The one who asked")).length}`);
  await run(b, ["send", LEAD, "For my neighbour"], DEV);

  heading("A send starts its own node if that is stopped");
  await run(a, ["daemon", "stop"]);
  await run(a, ["send", DEV, "Still signed", "--host", b.id], ORCH);
  await arrival(b, DEV, "Still signed");

  heading("A message for a host that is away waits, and arrives once");
  await run(b, ["daemon", "stop"]);
  await run(a, ["send", DEV, "Read this when you are back", "--host", b.id], ORCH);
  prompt(b, ["daemon", "start"]);
  await b.rig(["daemon", "start"]);
  await arrival(b, DEV, "when you are back");
  say(`  copies in the pane: ${(await envelopes(b, DEV, "when you are back")).length}`);
}
