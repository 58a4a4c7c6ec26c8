import { once } from "node:events";
import { createServer } from "node:http";
import { notify } from "../../src/api/verbs/index.js";
import { createItem } from "../support/calls.js";

/** A webhook on loopback. It keeps what it accepts in `posts`, and counts every request in `tries`. */
export class Receiver {
  server;
  origin = "";
  posts = [];
  tries = 0;
  /** Returns `[status, headers, text]` to refuse a request. */
  refuse = () => undefined;

  static async start() {
    const receiver = new Receiver();
    receiver.server = createServer(async (request, response) => {
      const text = Buffer.concat(await request.toArray()).toString();
      const post = { path: request.url, headers: request.headers, text, json: JSON.parse(text) };
      receiver.tries++;
      const refusal = receiver.refuse(post);
      if (!refusal) receiver.posts.push(post);
      response.writeHead(refusal?.[0] ?? 200, refusal?.[1]).end(refusal?.[2]);
      receiver.server.emit("post", post);
    }).listen(0, "127.0.0.1");
    await once(receiver.server, "listening");
    receiver.origin = `http://127.0.0.1:${receiver.server.address().port}`;
    return receiver;
  }

  get bodies() {
    return this.posts.map(({ json }) => json);
  }

  close() {
    this.server.close();
    this.server.closeAllConnections();
  }
}

export const addNotifier = (client, name, settings) => notify.add.perform(client, { name, after: "0s", ...settings });
export const removeNotifier = (client, name) => notify.remove.perform(client, { name });
export const listNotifiers = (client) => notify.list.perform(client, {});

/** Raises an `item.question`, and resolves to its subject. */
export async function ask(client, body) {
  return (await createItem(client, { destination: "human@host", body })).item.qitemId;
}
