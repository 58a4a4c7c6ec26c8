import { once } from "node:events";
import fc from "fast-check";
import stringWidth from "string-width";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { itemFrom } from "../../src/api/client/items.js";
import { recordValue } from "../../src/api/client/state.js";
import { jsonPieces } from "../../src/api/data.js";
import { Item } from "../../src/api/gen/rigmesh/v1/queue.js";
import { table, toJson } from "../../src/clients/cli/output.js";
import { cutToWidth } from "../../src/clients/cli/width.js";
import { rigFile } from "../seats/support.js";
import { Host } from "../support/host.js";

const SEAT = "dev-sh@shop";
const LONG = '{"post":1234567890123456789}';
const DEEP = "[".repeat(20_000) + "]".repeat(20_000);
let host;

const flow = (name, config, more) =>
  host.write(name, JSON.stringify({ steps: [{ name: "one", action: "shell_exec", config }], ...more }));
const printed = async (...args) => (await host.rig([...args, "--json"])).stdout;
const newItem = async () => (await host.json(["queue", "create", "--destination", SEAT, "--body", "go"])).qitemId;

beforeAll(async () => {
  host = await Host.start();
  await host.json(["up", host.write("rig.yaml", rigFile("shop", [{ id: "sh", runtime: "terminal" }]))]);
});
afterAll(() => host?.destroy());

describe("when the reader has left", () => {
  async function exitCode(...args) {
    const child = host.spawn(args);
    child.stdout.destroy();
    child.stderr.destroy();
    return (await once(child, "exit"))[0];
  }

  test("a command still ends with its own exit code", async () => {
    const [good, bad] = [flow("good.yaml", { command: "true" }), flow("bad.yaml", { command: "exit 3" })];
    const lines = [
      ["run", good],
      ["run", bad],
      ["run", bad, "--json"],
      ["queue", "show", "nope", "--json"],
      ["--help"],
    ];
    expect(await Promise.all(lines.map((args) => exitCode(...args)))).toEqual([0, 1, 1, 1, 0]);
  });

  test("a command that follows without end stops", async () => {
    expect(await Promise.all([exitCode("events", "-f"), exitCode("daemon", "logs", "-f")])).toEqual([0, 0]);
  });
});

test("a long number keeps its digits and its type in results, bodies, state and runs", async () => {
  const id = await newItem();
  expect(await printed("queue", "done", id, "--result", LONG)).toContain(`"result":${LONG}`);
  expect(await printed("queue", "list", "-a")).toContain(`"result":${LONG}`);

  const lines = `{"destination":"${SEAT}","id":1234567890123456789,"body":${LONG}}\n`;
  await host.json(["queue", "create", "--from-file", "-"], { input: lines });
  expect((await host.json(["queue", "show", "1234567890123456789"])).body).toBe(LONG);

  await host.json(["state", "put", "T", "k", "--payload", LONG]);
  expect(await printed("state", "history", "T")).toContain(`"payload":${LONG}`);

  const file = flow(
    "long.yaml",
    { command: "true" },
    { inputs: { post: "integer" }, outputs: { post: "{{ state.inputs.post }}" } },
  );
  const run = await printed("run", file, "--input", LONG);
  expect(run).toContain(`"outputs":${LONG}`);
  expect((await host.rig(["get", JSON.parse(run).id])).stdout).toContain('"post": 1234567890123456789');
});

test("data past the nesting limit is refused by every flag that takes JSON", async () => {
  const id = await newItem();
  const refusals = await Promise.all(
    [
      ["queue", "done", id, "--result"],
      ["state", "put", "T", "deep", "--payload"],
      ["run", "any.yaml", "--input"],
      ["resume", "run-1", "--step", "one", "--output"],
      ["mcp", "call", "server", "tool", "--args"],
    ].map((args) => host.refusal([...args, DEEP])),
  );
  const { errors } = await host.refusal(["queue", "create", "--from-file", "-"], {
    input: `{"destination":"${SEAT}","body":${DEEP}}`,
  });
  for (const refusal of [...refusals, ...errors])
    expect(refusal).toMatchObject({ error: "limit_exceeded", limit: 256 });
});

test("a record from before the nesting limit is given as its text, so it can be printed", () => {
  expect(JSON.parse(toJson([itemFrom(Item.fromPartial({ resultJson: DEEP }))]))[0].result).toBe(DEEP);
  expect(recordValue({ payloadJson: DEEP }).payload).toBe(DEEP);
});

test("a list is written in pieces, since it may be longer than one string can be", () => {
  const list = ["a", "b", "c"].map((letter) => letter.repeat(2 ** 20));
  const pieces = [...jsonPieces(list)];
  expect([pieces.length, pieces.join("") === JSON.stringify(list)]).toEqual([4, true]);
});

test("tables line up and are cut by what a terminal shows", () => {
  const cell = fc.string({ unit: fc.constantFrom("a", "界", "e\u0301", "👍"), minLength: 1 });
  fc.assert(
    fc.property(fc.array(cell, { minLength: 1 }), (cells) => {
      const lines = table(
        cells,
        [
          ["NAME", (text) => text],
          ["X", () => "x"],
        ],
        "",
      ).split("\n");
      expect(new Set(lines.map((line) => stringWidth(line))).size).toBe(1);
      const cut = cutToWidth(cells.join(""), 6);
      expect([stringWidth(cut) <= 6, cut.isWellFormed()]).toEqual([true, true]);
    }),
  );
});
