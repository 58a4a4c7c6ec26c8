import { attach, takeFiles } from "../client/attachments.js";
import { allHostIds } from "../client/hosts.js";
import { refused, type Sent, type SentToMany, sentFrom, summarize, targetRefusal } from "../client/receipts.js";
import { RigError } from "../errors.js";
import { allHosts, content, directory, flag, hostNamed, list, no, required, source, text } from "../fields.js";
import type { StoredFile } from "../gen/rigmesh/v1/attachments.js";
import type { SendRequest } from "../gen/rigmesh/v1/messages.js";
import { mintMessageId } from "../ids.js";
import { MessageRpc } from "../services.js";
import { targetOf } from "../targets.js";
import { type Input, verb } from "../verb.js";
import { ownId, SEND_WAIT_MS, waitMs } from "./common.js";

const VERIFY_WAIT_MS = 20_000;

// A peer sends its messages as records, under its own name, so that they also reach a host that is away.
const sending = { access: "local", effect: "writes" } as const;

const message = {
  text: required(content("message", "the text", { cli: "[text]", fileFlag: "--file", tool: "" })),
  attach,
  directory,
  host: hostNamed("the linked host that the seats are on"),
  verify: flag("wait up to 20 s, also for a message that is held or queued", {
    tool: no("A message that is stored will arrive, so an agent need not wait."),
  }),
  id: { ...ownId("message"), tool: no("The tool repeats a lost call itself, and an agent is told not to resend.") },
  waitMs,
  source,
};

const raw = flag("type the text with no envelope", { tool: no("Raw text could answer another seat's prompt.") });

function waitOf({ verify, waitMs }: { verify: boolean | undefined; waitMs: number | undefined }): number {
  return waitMs ?? (verify ? VERIFY_WAIT_MS : SEND_WAIT_MS);
}

function sendRequest(
  input: Input<typeof message> & { to: string; raw?: boolean | undefined },
  files: StoredFile[] = [],
): SendRequest {
  const { id = mintMessageId(), to, host, text, raw = false, verify = false } = input;
  return { id, target: targetOf(to, host), body: text, files, raw, verify, waitMs: waitOf(input) };
}

export const send = verb({
  ...sending,
  rpc: MessageRpc.send,
  summary: "Send a message to a seat, here or on a linked host",
  input: { to: required(text("To reply, the sender as given. The person is human@host")), ...message, raw },
  args: ["to", "text"],
  run: async (input, { call, client, options }) => {
    const files = input.attach?.length ? await takeFiles(client, input.attach, options, input.directory) : undefined;
    return sentFrom(await call(sendRequest(input, files)));
  },
  tool: {
    description:
      'Send a message to a seat. "held" or "queued" means that it will arrive: do not resend. Any answer comes later, as a message.',
  },
  command: {},
  page: true,
});

export const sendToEach = verb({
  ...sending,
  rpc: MessageRpc.send,
  summary: "Send a separate message to each of several seats; one that is refused does not stop the others",
  input: { to: required(list("the seats", { cli: "--to <seats>" })), ...message, raw },
  args: ["to", "text"],
  run: async (input, { call, client, options }) => {
    const files = input.attach?.length ? await takeFiles(client, input.attach, options, input.directory) : undefined;
    const sendTo = async (to: string, id: string | undefined): Promise<Sent> =>
      sentFrom(await call(sendRequest({ ...input, to, id }, files)));
    const sent = [...new Set(input.to)].map((to, index) =>
      sendTo(to, input.id && `${input.id}.${index + 1}`).catch((error) =>
        refused(to, input.host, targetRefusal(error)),
      ),
    );
    return summarize(await Promise.all(sent));
  },
  tool: no("An agent calls rig_send for each."),
  command: { words: "send" },
  page: no("The page writes to one seat at a time."),
});

export const broadcast = verb({
  ...sending,
  rpc: MessageRpc.broadcast,
  summary: "Send a message to every other agent seat in a scope",
  input: {
    ...message,
    attach: { ...attach, tool: no("An agent sends a file to the seat that needs it.") },
    rig: text("only this rig", { tool: "" }),
    pod: text("only this pod", { tool: "" }),
    allHosts,
  },
  args: ["text"],
  run: async (input, { call, client, options }): Promise<SentToMany> => {
    const files = input.attach?.length ? await takeFiles(client, input.attach, options, input.directory) : undefined;
    const { id = mintMessageId() } = input;
    const ask = async (id: string, host: string | undefined): Promise<Sent[]> =>
      (await call({ ...input, id, host, files, body: input.text, waitMs: waitOf(input) })).receipts.map(sentFrom);
    if (!input.allHosts) return summarize(await ask(id, input.host));

    const hosts = await allHostIds(client);
    const outcomes = await Promise.all(hosts.map((host) => ask(`${id}.${host}`, host).catch(targetRefusal)));
    if (outcomes.every((outcome) => outcome instanceof RigError)) throw outcomes[0];
    return summarize(
      outcomes.flatMap((outcome, index): SentToMany["results"] => {
        if (!(outcome instanceof RigError)) return outcome;
        // A rig or pod need not be on every host.
        return outcome.code.startsWith("unknown_destination") ? [] : [refused("broadcast", hosts[index], outcome)];
      }),
    );
  },
  tool: {
    description:
      "Message and wake every other agent of a rig, a pod or, with neither, the host. For news that can wait, use rig_chatroom_send.",
  },
  command: {},
  page: no("The page writes to one seat at a time."),
});
