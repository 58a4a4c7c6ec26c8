import { once } from "node:events";
import { createServer } from "node:net";
import { onTestFinished } from "vitest";
import { MessageCancel } from "../../src/api/gen/rigmesh/v1/messages.js";
import { mintIdentity } from "../../src/features/hosts/identity.js";
import { Mesh } from "../../src/features/hosts/mesh.js";
import { events } from "../../src/platform/store/tables.js";
import { FaultyProxy } from "../faults/proxy.js";
import { log, openStore } from "../store/support.js";
import { DATABASES } from "../support/host.js";

export const NOTE = { name: "note", codec: MessageCancel, work: true };

/** Unlike `expect.poll`, this does not move the fake clock. */
export async function until(holds) {
  while (!(await holds())) await new Promise((resolve) => setTimeout(resolve, 5));
}

/** A mesh in this process, which others reach through `proxy`. */
export async function side(id, serve = () => new Promise(() => {})) {
  const { store } = await openStore(DATABASES.at(-1));
  const mesh = new Mesh(await mintIdentity(store, id), store, log, { host: "127.0.0.1", port: 0 });
  const [received, settled] = [[], []];
  mesh.handlers.register(NOTE, {
    receive: async (tx, _peer, arrivals) => {
      const ids = arrivals.map(({ record }) => record.id);
      if (ids.includes("poison")) throw new Error("a bug");
      tx.afterCommit(() => received.push(...ids));
      return [];
    },
    settle: async (tx, _peer, settlements) =>
      tx.afterCommit(() => settled.push(...settlements.map(({ outcome }) => outcome.kind))),
  });
  await mesh.load();
  mesh.start({ serve, seatNames: () => [`seat@${id}`] });
  const server = createServer((socket) => mesh.server.accept(socket.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const proxy = await FaultyProxy.to(server.address().port);
  onTestFinished(() => Promise.all([mesh.stop(), proxy.close(), server.close()]));
  const link = (peer) => (peer ? mesh.link(peer) : mesh.links()[0]);
  return {
    ...{ store, mesh, proxy, received, settled, link },
    /** Past the proxy, which ends both directions of a connection together. */
    url: `http://127.0.0.1:${server.address().port}`,
    learn: ({ mesh: { self } }, url) =>
      store.write((tx) => mesh.registry.insert(tx, { ...self, url, aliases: [], manage: false, writtenThrough: 0 })),
    becomes: (state) => until(() => link().state === state),
    post: (...ids) => store.write((tx) => ids.map((id) => mesh.outbox.add(tx, link().peer.id, NOTE, id, { id }))),
    history: async () => (await store.db.select().from(events).orderBy(events.seq)).map(({ kind }) => kind),
  };
}
