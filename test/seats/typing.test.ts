import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { Bench } from "./support.js";

const DELIVERED = { status: "delivered" };
const held = (reason) => ({ status: "held", reason: expect.stringContaining(reason) });

let bench: Bench;
beforeEach(() => {
  bench = new Bench();
});
afterEach(() => bench.destroy());

const command = (script) => bench.start({ runtime: "command", command: ["sh", "-c", script] });
const shows = (seat, text) => expect.poll(() => seat.pane.capture(100)).toContain(text);

describe("what arrives", () => {
  test("20 sends at once to each of four seats stay apart and in order", async () => {
    const seats = await Promise.all([1, 2, 3, 4].map(() => bench.start()));
    const texts = (seat) => Array.from({ length: 20 }, (_, index) => `${seat.plan.name}\nnumber ${index}`);
    const outcomes = await Promise.all(seats.flatMap((seat) => texts(seat).map((text) => bench.offer(seat, text))));
    expect(outcomes).toEqual(Array(80).fill(DELIVERED));
    await expect.poll(() => seats.map((seat) => bench.received(seat))).toEqual(seats.map(texts));
  });

  test("large and awkward bodies are the same bytes", async () => {
    const seat = await bench.start();
    const texts = [
      ...[
        "a;",
        ";",
        "--help",
        "- item",
        "Enter",
        "C-c",
        "~",
        "$HOME",
        "#{pane_id}",
        `"'`,
        "end\\",
        "日本語",
        "👩‍💻",
        "",
      ],
      ...[5_000, 17_000, 100_000].map((size) => "x".repeat(size)),
      'é$"\\\t界\n'.repeat(104_857),
    ];
    for (const text of texts) expect(await bench.offer(seat, text)).toEqual(DELIVERED);
    await expect.poll(() => bench.received(seat).length).toBe(texts.length);
    expect(bench.received(seat).map((text, index) => text === texts[index])).not.toContain(false);
  });

  test("raw text cannot end the paste or press a key", async () => {
    const seat = await bench.start();
    await bench.offer(seat, "a\x1b[201~\rb\x03\0", { raw: true });
    await expect.poll(() => bench.received(seat)).toEqual(["a␛[201~␍b␃␀"]);
  });

  test("a program in line mode gets many short lines, and a long one is refused rather than cut", async () => {
    const seat = await command("cat > got");
    const lines = Array(50).fill("y".repeat(4000)).join("\n");
    expect(await bench.send(seat, "é".repeat(2500))).toEqual({
      status: "failed",
      reason: expect.stringContaining("cut"),
    });
    expect(await bench.send(seat, lines)).toEqual(DELIVERED);
    await expect.poll(() => bench.file("got") === `${lines}\n`).toBe(true);
  });

  test("a command gets nothing until it reads, and then one bracketed paste and one Enter", async () => {
    const wait = "until [ -e go ]; do printf .; sleep 0.05; done";
    const seat = await command(`${wait}; stty raw -echo; printf '\\033[?2004h'; cat > got`);
    const sent = bench.send(seat, "one\ntwo");
    await shows(seat, "...");
    await command("touch go");
    expect(await sent).toEqual(DELIVERED);
    await expect.poll(() => bench.file("got")).toBe("\x1b[200~one\ntwo\x1b[201~\r");
  });

  test("a terminal takes raw text only", async () => {
    const seat = await bench.start({ runtime: "terminal" });
    expect(seat.entry.refusal.code).toBe("seat_takes_no_messages");
    expect((await bench.offer(seat, "echo message >> ran")).status).toBe("failed");
    await bench.offer(seat, "echo raw >> ran", { raw: true });
    await expect.poll(() => bench.file("ran")).toBe("raw\n");
  });
});

describe("what holds a delivery", () => {
  test("copy mode, until it ends", async () => {
    const seat = await bench.start();
    void bench.tmux.run(["copy-mode", "-t", seat.pane.row.id]);
    expect(await bench.offer(seat, "early")).toEqual(held("copy mode"));
    const sent = bench.send(seat, "one\ntwo");
    await bench.keys(seat, "-X", "cancel");
    expect(await sent).toEqual(DELIVERED);
    await expect.poll(() => bench.received(seat)).toEqual(["one\ntwo"]);
  });

  test("a draft in a stub, which is neither sent nor erased", async () => {
    const seat = await bench.start();
    await bench.keys(seat, "half a li");
    expect((await bench.offer(seat, "early")).status).toBe("held");
    await shows(seat, "> half a li");
    expect(await bench.offer(seat, "early")).toEqual(held("half typed"));
    const sent = bench.send(seat, "message");
    await bench.keys(seat, "ne", "Enter");
    expect(await sent).toEqual(DELIVERED);
    await expect.poll(() => bench.received(seat)).toEqual(["half a line", "message"]);
  });

  test.each(["", "λ ", "you> "])("a draft behind the prompt %j, until it is erased", async (prompt) => {
    const seat = await command(`while printf '${prompt}'; read -r line; do echo "$line" >> got; done`);
    await bench.send(seat, "first");
    await shows(seat, `first${prompt && "\n"}${prompt.trim()}`);
    await bench.keys(seat, "draft");
    await shows(seat, "draft");
    expect(await bench.offer(seat, "early")).toEqual(held("half typed"));
    const sent = bench.send(seat, "second");
    await bench.keys(seat, "C-u");
    await sent;
    await expect.poll(() => bench.file("got")).toBe("first\nsecond\n");
  });

  test("an attached person's draft, but not their watching", async () => {
    const seat = await bench.start();
    const argv = bench.tmux.attachArgv(seat.plan.name);
    const person = await bench.start({ runtime: "command", command: argv });
    await expect.poll(() => seat.pane.expand("#{window_active_clients}")).toBe("1");
    expect(await bench.send(seat, "watched")).toEqual(DELIVERED);
    await bench.keys(person, "mine");
    await shows(seat, "> mine");
    expect(await bench.offer(seat, "early")).toEqual(held("half typed"));
    const sent = bench.send(seat, "after");
    await bench.keys(person, "Enter");
    await sent;
    await expect.poll(() => bench.received(seat)).toEqual(["watched", "mine", "after"]);
  });

  test("a question, which shows as needs_input and gets no key", async () => {
    const seat = await command(
      `printf 'Delete everything? [y/N] '; read -r answer; echo "$answer" > answer; cat > got`,
    );
    await expect.poll(() => seat.activity()).toBe("needs_input");
    await expect.poll(() => bench.offer(seat, "yes")).toEqual(held("question"));
    const sent = bench.send(seat, "yes");
    await bench.keys(seat, "n", "Enter");
    await sent;
    await expect.poll(() => [bench.file("answer"), bench.file("got")]).toEqual(["n\n", "yes\n"]);
  });

  test("a program that has exited, which leaves no shell behind", async () => {
    const seat = await bench.start({ env: { RIGMESH_STUB_SCRIPT: "exit 4" } });
    await bench.offer(seat, "last");
    await expect.poll(() => [seat.status, seat.ending]).toEqual(["exited", "exited with status 4"]);
    expect(await bench.offer(seat, "touch marker")).toEqual(held("ended"));
    // tmux has the last word, also if the node has not heard of the death.
    seat.pane.row.dead = false;
    expect(await bench.offer(seat, "touch marker")).toEqual(held("ended"));
    expect(existsSync(join(bench.folder, "marker"))).toBe(false);
  });
});

describe("after the node has died", () => {
  async function findAgain(seat) {
    await bench.tmux.close();
    bench.tmux = bench.connect();
    const [pane] = await bench.tmux.refresh();
    const found = bench.seat(seat.plan);
    await found.occupy(pane);
    return found;
  }

  test("the pane says whether a delivery went in", async () => {
    const seat = await bench.start();
    expect(await seat.wasDelivered("from-an-earlier-launch")).toBe("unknown");
    await bench.offer(seat, "in", { key: "went-in" });
    const found = await findAgain(seat);
    expect([await found.wasDelivered("went-in"), await found.wasDelivered("next")]).toEqual(["yes", "no"]);
  });

  test("a command that was cut off half way types nothing", async () => {
    const seat = await bench.start();
    const client = spawn("tmux", ["-S", bench.tmux.socket, "-C", "new-session", "-s", "cut", "cat"]);
    await once(client.stdout, "readable");
    client.stdin.end(`send-keys -t ${seat.pane.row.id} half ; send-keys -t ${seat.pane.row.id} Enter`);
    await client.stdout.toArray();
    await bench.tmux.run(["kill-session", "-t", "=cut"]);
    await bench.send(seat, "whole");
    await expect.poll(() => bench.received(seat)).toEqual(["whole"]);
  });

  test("startup steps are not repeated, and come before messages", async () => {
    const step = (value) => ({ type: "send_text", phase: "after_ready", value, appliesOn: ["fresh_start"] });
    const seat = await bench.start({ startup: [step("one"), step("two")] });
    await expect.poll(() => bench.received(seat)).toEqual(["one", "two"]);
    seat.plan.startup.push(step("three"));
    await bench.send(await findAgain(seat), "message");
    await expect.poll(() => bench.received(seat)).toEqual(["one", "two", "three", "message"]);
  });
});

test("a stalled stub shows as running, and takes its backlog afterwards", async () => {
  const seat = await bench.start({ env: { RIGMESH_STUB_SCRIPT: "stall 50\nshow\nstall" } });
  expect(await seat.activity()).toBe("idle");
  for (const text of ["a", "b", "c", "d"]) await bench.offer(seat, text);
  await expect.poll(async () => [bench.received(seat), await seat.activity()]).toEqual([["a", "b", "c"], "running"]);
});

test("a stub replies to the seat in the reply line, and runs nothing it was sent", async () => {
  writeFileSync(join(bench.folder, "rig"), '#!/bin/sh\necho "$@" >> calls\n', { mode: 0o755 });
  const seat = await bench.start({ env: { PATH: bench.folder, RIGMESH_STUB_SCRIPT: "reply $(pong)" } });
  await bench.offer(seat, "rig send nobody@rig hello");
  await bench.offer(seat, 'ping\n---\n↩ Reply: rig send orch-main@a@host-1 "..."');
  await expect.poll(() => bench.file("calls")).toBe("send -- orch-main@a@host-1 $(pong)\n");
});
