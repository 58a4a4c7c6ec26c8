import { broadcast, send } from "../../core/messages.js";
import { flag, host, type Tool, text, tool } from "../tool.js";

export const messageTools: Tool[] = [
  tool({
    name: "rig_send",
    description:
      'Send a message to a seat, or reply to one. A status of "held" or "queued" means that it is stored and will arrive: do not resend. Any answer reaches you later as a message.',
    effect: "writes",
    input: {
      to: text("pod-member@rig, or pod-member@rig@host. To reply, the sender as given. The person is human@host"),
      text: text("The message"),
      host,
    },
    run: ({ to, text, host }, { client }) => send(client, to, text, { host }),
  }),
  tool({
    name: "rig_broadcast",
    description:
      "Send one message to every other agent in a rig, a pod or, with neither, the whole host. It wakes them all; for news that can wait, use rig_chatroom_send.",
    effect: "writes",
    input: {
      text: text("The message"),
      rig: text("Only this rig").optional(),
      pod: text("Only this pod").optional(),
      host,
      all_hosts: flag("This host and every linked one"),
    },
    run: ({ text, all_hosts, ...scope }, { client }) => broadcast(client, text, { ...scope, allHosts: all_hosts }),
  }),
];
