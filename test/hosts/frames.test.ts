import { PassThrough, Readable } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { TerminalOutput } from "../../src/api/gen/rigmesh/v1/terminals.js";
import { readFrame, readFrames, writeFrame } from "../../src/features/hosts/frames.js";

async function framed(all) {
  const written = new PassThrough();
  for (const data of all) writeFrame(written, TerminalOutput, { data });
  return Buffer.concat(await written.end().toArray());
}

async function* pieces(bytes, size) {
  for (let at = 0; at < bytes.length; at += size) yield await nextTurn(bytes.subarray(at, at + size));
}

const streamOf = (bytes, size = 1000) => Readable.from(pieces(bytes, size), { objectMode: false });

test("frames come out as they went in, however the bytes are cut", () =>
  fc.assert(
    fc.asyncProperty(
      fc.array(fc.uint8Array({ maxLength: 300 })),
      fc.integer({ min: 1, max: 400 }),
      async (all, cut) => {
        const sent = all.map((bytes) => Buffer.from(bytes));
        const found = [];
        for await (const { data } of readFrames(streamOf(await framed(sent), cut), TerminalOutput, 1000))
          found.push(data);
        expect(found).toEqual(sent);
      },
    ),
  ));

test("what follows a frame is left, and one that is cut short or too long is an error", async () => {
  const bytes = await framed([Buffer.from("inside")]);
  const stream = streamOf(Buffer.concat([bytes, Buffer.from("after")]));
  await readFrame(stream, TerminalOutput, 100);
  expect((await stream.toArray()).join("")).toBe("after");
  const cutShort = readFrames(streamOf(bytes.subarray(0, -1)), TerminalOutput, 100).next();
  await expect(cutShort).rejects.toMatchObject({ code: "host_unreachable" });
  await expect(readFrame(streamOf(bytes), TerminalOutput, 3)).rejects.toMatchObject({ code: "limit_exceeded" });
});
