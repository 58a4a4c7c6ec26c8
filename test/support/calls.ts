// Shorthands for the verbs that tests and benchmarks use most.

import { itemFrom } from "../../src/api/client/items.js";
import { recordValue } from "../../src/api/client/state.js";
import { JsonText } from "../../src/api/data.js";
import { QueueRpc } from "../../src/api/services.js";
import * as verbs from "../../src/api/verbs/index.js";

export { isOutage, readEvents } from "../../src/api/client/events.js";
export { followRun, getRun, runInfo } from "../../src/api/client/runs.js";

const { queue, runs, state, chatroom } = verbs;

export const send = (client, to, text, more) => verbs.send.perform(client, { to, text, ...more });
export const broadcast = (client, text, more) => verbs.broadcast.perform(client, { text, ...more });

export const createItem = (client, item) => queue.create.perform(client, item);
export const listItems = (client, query = {}, options) => queue.list.perform(client, query, options);
export const showItem = (client, id, options) => queue.show.perform(client, { id }, options);
export const itemTransitions = (client, id, options) => queue.transitions.perform(client, { id }, options);
export const handOffItem = (client, id, handoff) => queue.handoff.perform(client, { id, ...handoff });
/** The RPC itself, which several verbs share. */
export const changeItem = async (client, id, change, options) =>
  itemFrom(await client.call(QueueRpc.change, { id, ...change }, options));
export const nextItems = async (client, wish = {}, options) =>
  (await client.call(QueueRpc.next, wish, options)).items.map(itemFrom);

export const startRun = (client, request, options) => runs.start.perform(client, request, options);
export const checkRun = (client, request, options) => runs.check.perform(client, request, options);
export const listRuns = (client, query, options) => runs.list.perform(client, query, options);
export const resumeRun = (client, id, request, options) => runs.resume.perform(client, { id, ...request }, options);
export const cancelRun = (client, id, options) => runs.cancel.perform(client, { id }, options);

export const putState = async (client, task, key, payload, more) =>
  recordValue(await state.put.perform(client, { task, key, payload, ...more }));
export const putStateJson = (client, task, key, json, more) =>
  state.put.perform(client, { task, key, payload: new JsonText(json), ...more });
export const readState = (client, task, { history, ...more } = {}) =>
  state[history ? "history" : "get"].perform(client, { task, ...more });
export const getState = async (client, task, key, more) =>
  recordValue(await state.get.perform(client, { task, key, ...more }));

export const postToChat = (client, rig, text, more) => chatroom.send.perform(client, { rig, text, ...more });
export const chatHistory = (client, rig, more) => chatroom.history.perform(client, { rig, ...more });
export const waitForChat = (client, rig, { waitMs, signal, ...more } = {}) =>
  chatroom.wait.perform(client, { rig, waitSeconds: waitMs && waitMs / 1000, ...more }, { signal });

export const callTool = (client, server, tool, args, { signal, ...more } = {}) =>
  verbs.mcp.call.perform(client, { server, tool, args, ...more }, { signal });
