import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { appendFileSync, createReadStream, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "node:tls";
import { MIB } from "../src/api/limits.js";
import { AttachmentRpc, MessageRpc } from "../src/api/services.js";
import { mintCertificate } from "../src/features/hosts/certificate.js";
import type { Host } from "../test/support/host.js";
import { BODY, elapsedMs, medianMs, percentile, type Section, upMany, withHosts } from "./measure.js";
import { memoryMb } from "./processes.js";

const SIZE_MIB = Number(process.env.ATTACHMENT_MIB ?? 1024);
const LONG = { timeoutMs: 600_000 };

/** Hashes what one TLS connection brings, writes it to a file, and ends once that is on the disk. */
const RECEIVER = `
  const server = require("tls").createServer({ key: process.env.KEY, cert: process.env.CERT }, (socket) => {
    const hash = require("crypto").createHash("sha256");
    const file = require("fs").createWriteStream(process.argv[1], { flush: true, highWaterMark: 4 << 20 });
    socket.on("data", (bytes) => hash.update(bytes)).pipe(file).on("close", () => process.exit(hash.digest().length - 32));
  }).listen(0, "127.0.0.1", () => console.log(server.address().port));`;

async function socketMs(path: string, to: Host): Promise<number> {
  const { privateKey: KEY, certificate: CERT } = await mintCertificate();
  const copy = join(to.folder, "copy");
  const receiver = spawn(process.execPath, ["-e", RECEIVER, copy], { env: { KEY, CERT } });
  const [port] = await once(receiver.stdout, "data");
  const ms = await elapsedMs(() => {
    const socket = connect({ host: "127.0.0.1", port: Number(port), ca: CERT, checkServerIdentity: () => undefined });
    const file = createReadStream(path, { highWaterMark: MIB / 4 });
    return Promise.all([pipeline(file, socket.resume()), once(receiver, "exit")]);
  });
  rmSync(copy);
  return ms;
}

function writeRandom(host: Host): string {
  const path = host.write("large", "");
  const block = randomBytes(MIB);
  for (let index = 1; index <= SIZE_MIB; index++) appendFileSync(path, block, { flush: index === SIZE_MIB });
  return path;
}

export const section: Section = (database) =>
  withHosts(2, database, async function* ([a, b]) {
    await upMany(b, "far", 2);
    const client = a.client();
    const target = (seat: string) => ({ seat: `dev-${seat}@far`, host: b.id });
    const take = async (path: string) => (await client.call(AttachmentRpc.take, { paths: [path] }, LONG)).files;
    const deliver = async (files: Awaited<ReturnType<typeof take>>): Promise<void> => {
      const request = { target: target("s0"), body: BODY, files, verify: true, waitMs: LONG.timeoutMs };
      const { status } = await client.call(MessageRpc.send, request);
      if (status !== "delivered") throw new Error(`the message was ${status}`);
    };
    const rigSend = (): Promise<unknown> => a.json(["send", `dev-s1@far@${b.id}`, BODY, "--verify"]);

    const idle = await medianMs(15, rigSend);
    const path = writeRandom(a);
    const versus = { name: "a TLS socket, hashed and written", value: await socketMs(path, b) };
    const before = [a, b].map(({ pid }) => {
      // Resets the high-water mark.
      writeFileSync(`/proc/${pid}/clear_refs`, "5");
      return memoryMb(pid);
    });
    let files: Awaited<ReturnType<typeof take>> = [];
    const takeMs = await elapsedMs(async () => {
      files = await take(path);
    });
    const transferMs = await elapsedMs(() => deliver(files));
    const timed = { unit: "ms", versus, target: { atMost: 1.5 * versus.value } };
    yield { name: `a ${SIZE_MIB} MiB attachment, from stored to delivered`, value: transferMs, ...timed };
    yield { name: "the same from the call, which first copies it", value: takeMs + transferMs, ...timed };
    for (const [index, { pid }] of [a, b].entries()) {
      const value = memoryMb(pid, "VmHWM") - (before[index] ?? 0);
      yield {
        name: `growth of the ${["sender", "receiver"][index]}'s node`,
        value,
        unit: "MB",
        target: { atMost: 100 },
      };
    }

    let delivered = false;
    const second = deliver(await take(writeRandom(a))).finally(() => {
      delivered = true;
    });
    const times: number[] = [];
    await sleep(20);
    do times.push(await elapsedMs(rigSend));
    while (!delivered);
    await second;
    yield {
      name: "rig send across that link meanwhile",
      value: percentile(times, 0.5),
      unit: "ms",
      versus: { name: "the idle link", value: idle },
      target: { atMost: 2 * idle },
    };
  });
