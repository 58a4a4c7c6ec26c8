import { once } from "node:events";
import { createServer } from "node:net";
import { networkInterfaces } from "node:os";
import { expect, onTestFinished, test } from "vitest";
import { HAS_NAMESPACES, Network } from "../support/network.js";

test.skipIf(!HAS_NAMESPACES)(
  "a test network routes only what it is told to, and leaves the machine's alone",
  async () => {
    const before = networkInterfaces();
    const network = await Network.create();
    onTestFinished(() => network.destroy());
    const [a, b] = await Promise.all([network.host("a"), network.host("b")]);
    const outside = createServer((socket) => socket.end("hello"));
    await once(outside.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => outside.close());
    await network.expose(outside.address().port);
    const read = (address, port) =>
      a.namespace
        .run(`timeout 20 bash --norc -c 'cat < /dev/tcp/${address}/${port}' 2>&1 || true`)
        .then(({ stdout }) => stdout);

    expect(await read("127.0.0.1", outside.address().port)).toBe("hello");
    await network.connect([a, b]);
    for (const address of [b.address, b.address6]) expect(await read(address, b.port)).toContain("refused");
    await network.cut(a, b, { loudly: true });
    for (const address of [b.address, b.address6]) expect(await read(address, b.port)).toContain("unreachable");
    expect(networkInterfaces()).toEqual(before);
  },
);
