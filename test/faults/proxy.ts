import { once } from "node:events";
import { connect, createServer } from "node:net";
import { freePort } from "../support/ports.js";

/** A loopback TCP proxy that fails the way networks do. */
export class FaultyProxy {
  /** How many connections it has taken. */
  accepted = 0;
  /** The bytes that it has passed on, both ways. */
  carried = 0;
  #mode = "open";
  #sockets = new Set();
  #trap;
  #stall;

  static async to(targetPort) {
    const proxy = new FaultyProxy(targetPort, await freePort());
    await once(proxy.server.listen(proxy.port, "127.0.0.1"), "listening");
    return proxy;
  }

  constructor(targetPort, port) {
    this.port = port;
    this.url = `http://127.0.0.1:${port}`;
    this.server = createServer({ noDelay: true, allowHalfOpen: true }, (caller) => {
      if (this.#mode === "cut") return caller.destroy();
      this.accepted++;
      const target = connect({ port: targetPort, host: "127.0.0.1", noDelay: true, allowHalfOpen: true });
      const connection = { doomed: false };
      this.#carry(caller, target, (bytes) => {
        if (this.#trap?.(bytes)) connection.doomed = true;
        return true;
      });
      this.#carry(target, caller, () => {
        if (connection.doomed) target.destroy();
        return !connection.doomed && this.#mode !== "deaf";
      });
    });
  }

  get connections() {
    return this.#sockets.size / 2;
  }

  /** Ends every connection, and refuses new ones. */
  cut() {
    this.#mode = "cut";
    for (const socket of this.#sockets) socket.destroy();
  }

  /** Connections stay open, but nothing moves. What was sent meanwhile arrives late, after `heal`. */
  blackHole() {
    this.#mode = "hole";
    for (const socket of this.#sockets) socket.pause();
  }

  /** Requests arrive, and their answers are lost. Only `cut` ends this. */
  dropAnswers() {
    this.#mode = "deaf";
  }

  /** The next request that holds `text` arrives, and its connection ends in place of the answer. */
  cutAfter(text) {
    return new Promise((resolve) => {
      this.#trap = (bytes) => {
        if (!bytes.includes(text)) return false;
        this.#trap = undefined;
        resolve();
        return true;
      };
    });
  }

  /** The next connection to carry this many bytes one way stops there, and the others go on. */
  stallAfter(bytes) {
    return new Promise((resolve) => {
      this.#stall = { bytes, resolve };
    });
  }

  heal() {
    this.#mode = "open";
    this.#stall = undefined;
    for (const socket of this.#sockets) socket.resume();
  }

  async close() {
    this.cut();
    await once(this.server.close(), "close");
  }

  #carry(from, to, passes) {
    this.#sockets.add(from);
    from.on("data", (bytes) => {
      if (passes(bytes)) to.write(bytes);
      this.carried += bytes.length;
      if (!(from.bytesRead >= this.#stall?.bytes)) return;
      from.pause();
      this.#stall.resolve();
      this.#stall = undefined;
    });
    from.on("end", () => to.end());
    from.on("error", () => {});
    from.on("close", () => {
      this.#sockets.delete(from);
      to.destroySoon();
    });
    if (this.#mode === "hole") from.pause();
  }
}

/** Links two hosts so that whichever dials goes through a proxy. Resolves to a handle on both proxies. */
export async function linkThroughProxies(a, b) {
  const proxies = await Promise.all([FaultyProxy.to(b.port), FaultyProxy.to(a.port)]);
  await a.link(b, proxies[0].url);
  await b.link(a, proxies[1].url);
  const both = (action) => () => Promise.all(proxies.map((proxy) => proxy[action]()));
  return {
    proxies,
    carried: () => proxies[0].carried + proxies[1].carried,
    stallAfter: (bytes) => Promise.race(proxies.map((proxy) => proxy.stallAfter(bytes))),
    cut: both("cut"),
    blackHole: both("blackHole"),
    dropAnswers: both("dropAnswers"),
    heal: both("heal"),
    close: both("close"),
  };
}
