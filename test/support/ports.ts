import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";

/**
 * A free port below the range that outgoing connections take, so that it is still free after a restart. This process
 * keeps the UDP port of the same number, which stops any other test from choosing it while nothing listens there.
 */
export async function freePort() {
  for (;;) {
    const port = randomInt(12_000, 32_000);
    const reservation = createSocket("udp4").unref();
    try {
      await once(reservation.bind(port, "127.0.0.1"), "listening");
      const server = createServer().listen(port, "127.0.0.1");
      await once(server, "listening");
      await once(server.close(), "close");
      return port;
    } catch {
      reservation.close();
    }
  }
}
