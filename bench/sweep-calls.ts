import type { Rig } from "../src/clients/library/library.js";
import { BODY } from "./measure.js";
import { CROWD_SEAT, OTHER_SEAT, SEAT } from "./sizes.js";

async function drain(events: AsyncIterable<unknown>): Promise<void> {
  for await (const _ of events);
}

/** A name, what is made for it beforehand, and the call. */
export const libraryCalls: Array<[string, string, (rig: Rig, subject: string) => Promise<unknown>]> = [
  ["queue.list", "", (rig) => rig.queue.list()],
  ["queue.list closedToo", "", (rig) => rig.queue.list({ closedToo: true })],
  ["queue.create", "$BODY", (rig, body) => rig.queue.create({ destination: OTHER_SEAT, body })],
  ["queue.createMany of 100", "", (rig) => rig.queue.createMany(Array(100).fill({ destination: SEAT, body: BODY }))],
  ["queue.show", "$PENDING", (rig, id) => rig.queue.show(id)],
  ["queue.cancel", "$PENDING", (rig, id) => rig.queue.cancel(id)],
  ["queue.closed", "$OLD_ITEM", (rig, id) => rig.queue.closed(id)],
  ["send", "$BODY", (rig, body) => rig.send(OTHER_SEAT, body, { verify: true })],
  ["broadcast", "$BODY", (rig, body) => rig.broadcast(body, { rig: "bench", verify: true })],
  ["events", "", (rig) => drain(rig.events({ tail: 20 }))],
  ["events of an old item", "$OLD_ITEM", (rig, subject) => drain(rig.events({ tail: 20, subject }))],
  ["events of a rare kind", "", (rig) => drain(rig.events({ tail: 20, kinds: ["rig.deleted"] }))],
  ["events of a busy kind that never came", "", (rig) => drain(rig.events({ tail: 20, kinds: ["queue.denied"] }))],
  ["state.put", "$BODY", (rig, body) => rig.state.put(`library-${body.length}`, "key", body)],
  ["state.get", "$BODY", (rig, body) => rig.state.get(`library-${body.length}`, "key")],
  ["state.all", "$OLD_RUN", (rig, id) => rig.state.all(id)],
  ["state.history", "$OLD_RUN", (rig, id) => rig.state.history(id, "s0")],
  ["runs.run", "$WORKFLOW", (rig, file) => rig.runs.run({ file })],
  ["runs.get", "$OLD_RUN", (rig, id) => rig.runs.get(id)],
  ["runs.follow", "$OLD_RUN", (rig, id) => rig.runs.follow(id)],
  ["runs.list", "", (rig) => rig.runs.list()],
  ["runs.cancel", "$RUNNING", (rig, id) => rig.runs.cancel(id)],
  ["work, started and stopped", "", async (rig) => (await rig.work(OTHER_SEAT, () => {})).stop()],
];

/** A tool's name, without `rig_`, and its input. */
export const mcpCalls: Array<[string, Record<string, unknown>]> = [
  ["whoami", {}],
  ["ps", {}],
  ["ps", { rig: "bench" }],
  ["capture", { seat: CROWD_SEAT }],
  ["send", { to: OTHER_SEAT, text: "$BODY" }],
  ["broadcast", { rig: "bench", text: "$BODY" }],
  ["queue_list", {}],
  ["queue_list", { mine: true }],
  ["queue_list", { sent: true }],
  ["queue_list", { overdue: true }],
  ["queue_create", { destination: OTHER_SEAT, body: "$BODY" }],
  ["queue_show", { id: "$PENDING" }],
  ["queue_transitions", { id: "$OLD_ITEM" }],
  ["queue_next", {}],
  ["queue_claim", { id: "$PENDING" }],
  ["queue_unclaim", { id: "$CLAIMED" }],
  ["queue_done", { id: "$CLAIMED" }],
  ["queue_block", { id: "$CLAIMED", on: "external:review" }],
  ["queue_update", { id: "$CLAIMED", note: "seen" }],
  ["queue_handoff", { id: "$CLAIMED", to: OTHER_SEAT }],
  ["chatroom_topic", { text: "speed" }],
  ["chatroom_send", { text: BODY }],
  ["chatroom_history", {}],
  ["chatroom_wait", { after: 0 }],
  ["state_put", { task: "mcp", key: "key", payload: BODY }],
  ["state_get", { task: "mcp", key: "key" }],
  ["state_history", { task: "mcp", key: "key" }],
  ["state_put", { task: "mcp-large", key: "key", payload: "$BODY" }],
  ["run", { file: "$WORKFLOW" }],
];
