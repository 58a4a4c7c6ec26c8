import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { answerQuestion, questionOf } from "../../src/platform/tmux/question.js";
import { Bench } from "./support.js";

const DELIVERED = { status: "delivered" };
const held = (reason) => ({ status: "held", reason: expect.stringContaining(reason) });

// Each test waits out a program's quiet second, so they run side by side.
let bench: Bench;
beforeAll(() => {
  bench = new Bench();
});
afterAll(() => bench.destroy());

const command = (script, shell = "sh") => bench.start({ runtime: "command", command: [shell, "-c", script] });
const touch = (name) => writeFileSync(join(bench.folder, name), "");

/** Waits for a question other than `earlier`. */
function asked(seat, earlier) {
  const another = async () => {
    const question = await questionOf(seat.pane);
    return question?.id !== earlier?.id && question;
  };
  return vi.waitUntil(another, { timeout: 30_000 });
}

describe.concurrent("no message answers", () => {
  test.for([
    ["a question below an earlier one", "yes-no", "echo 'Go on? [y/N] '; printf 'Go on? [y/N] '"],
    [
      "a question at the foot of a screen that has scrolled",
      "yes-no",
      "yes 'Sure? [y/N] ' | head -70; printf 'Sure? [y/N] '",
    ],
    ["a question written over longer text", "yes-no", "printf 'Working on it, please wait\\rSure? [y/N] '"],
    ["a question that wraps", "yes-no", "printf '%0197d[y/N] ' 0"],
    ["a question that ends its line", "yes-no", "echo 'Deploy? (y/n)'"],
    ["a password in any words", "password", "stty -echo; printf 'Mot de passe : '"],
    ["a menu", "menu", "printf '\\033[?25l? Which one\\n> red\\n  green\\n'"],
  ])("%s", async ([, kind, ask], { expect }) => {
    const seat = await command(`${ask}; read -r answer`);
    expect(await asked(seat)).toMatchObject({ kind });
    await expect.poll(() => bench.offer(seat, "y")).toEqual(held("question"));
    expect(await bench.offer(seat, "y", { raw: true, fromSeat: true })).toEqual(held("question"));
  });

  test("a question that comes after a pause, and an answer goes to its own question only", async ({ expect }) => {
    const ask = `printf '\\r\\033[KPassword: '; read -r word; echo "$word" >> words`;
    const seat = await command(
      `mkfifo pause; stty -echo; cat pause; ${ask}; ${ask}; printf '\\r\\033[K> '; cat >> words`,
    );
    await expect.poll(() => bench.offer(seat, "early")).toEqual(held("not reading"));
    const sent = bench.send(seat, "message");
    touch("pause");
    const first = await asked(seat);
    expect(await answerQuestion(seat.pane, first.id, "one")).toBe(true);
    const second = await asked(seat, first);
    expect(await answerQuestion(seat.pane, first.id, "late")).toBe(false);
    expect(await answerQuestion(seat.pane, second.id, "two")).toBe(true);
    expect(await sent).toEqual(DELIVERED);
    await expect.poll(() => bench.file("words")).toBe("one\ntwo\nmessage\n");
  });

  test("but one that the program has written over holds nothing", async ({ expect }) => {
    const seat = await command("printf 'Delete it? [y/N] \\r> '; cat");
    expect(await bench.send(seat, "hello")).toEqual(DELIVERED);
  });

  test("the next question with the Enter of a single key", async ({ expect }) => {
    const ask = `read -rn1 -p 'Go on? [y/N] ' key; echo; echo "[$key]" >> pressed`;
    const seat = await command(`${ask}; ${ask}; cat`, "bash");
    const first = await asked(seat);
    await answerQuestion(seat.pane, first.id, "y");
    await answerQuestion(seat.pane, (await asked(seat, first)).id, "n");
    await expect.poll(() => bench.file("pressed")).toBe("[y]\n[n]\n");
  });
});

describe.concurrent("a message is delivered only once it is read", () => {
  const RAW = "stty raw -echo; printf '\\033[?2004h> '";

  test("however large, and whichever node sees it read", async ({ expect }) => {
    const own = new Bench();
    try {
      const script = `mkfifo gate; ${RAW}; cat gate; exec cat > got`;
      const seat = await own.start({ runtime: "command", command: ["sh", "-c", script] });
      const text = `${"x".repeat(999)}\n`.repeat(1000);
      const sending = own.offer(seat, text, { key: "large" });
      await expect.poll(() => seat.pane.expand("#{@rig-pasted}")).toBe("large");
      seat.abandon();
      await expect(sending).rejects.toThrow("stopping");

      const found = own.seat(seat.plan);
      await found.occupy(Object.assign(seat.pane, { adopted: true }));
      const known = found.wasDelivered("large");
      writeFileSync(join(own.folder, "gate"), "");
      expect(await known).toBe("yes");
      await expect.poll(() => own.file("got").length).toBe(text.length + 13);
    } finally {
      await own.destroy();
    }
  });

  test("and waits for the next launch if the seat is stopped first", async ({ expect }) => {
    const seat = await command(`${RAW}; sleep 600`);
    const sending = bench.offer(seat, "hello", { key: "small" });
    await expect.poll(() => seat.pane.expand("#{@rig-pasted}")).toBe("small");
    seat.intend("stopped");
    expect(await sending).toEqual(held("not reading"));
  });

  test("also by Node's readline", async ({ expect }) => {
    const script = "require('readline').createInterface(process.stdin, process.stdout)";
    const seat = await bench.start({ runtime: "command", command: [process.execPath, "-e", script] });
    expect(await bench.send(seat, "hello")).toEqual(DELIVERED);
  });

  test("also by a program that polls for its input", async ({ expect }) => {
    const poll =
      "import select, sys, time\nwhile not select.select([0], [], [], 0)[0]: time.sleep(0.1)\nprint(input())";
    const seat = await bench.start({ runtime: "command", command: ["python3", "-c", poll] });
    expect(await bench.send(seat, "hello")).toEqual(DELIVERED);
  });
});

describe.concurrent("a shell takes raw text only", () => {
  test.for([
    ["at the end of a slow wrapper", "sleep 1.5; PS1='> ' exec bash --norc"],
    ["after a wrapper's work in Node", `"${process.execPath}" -e 'setTimeout(() => {}, 1500)'; PS1= exec sh`],
    ["as a wrapper's child", "PS1= sh; :"],
    ["behind a pipe", "cat | sh"],
    ["on a terminal of its own", "script -qc 'env PS1= sh' /dev/null"],
    ["when it is Node's", `"${process.execPath}"; :`],
    ["when only its prompt shows it", "printf 'me@far:~$ '; cat"],
  ])("%s", async ([, script], { expect }) => {
    const seat = await command(script);
    expect(await bench.send(seat, "touch ran")).toEqual({ status: "failed", reason: expect.stringContaining("--raw") });
  });

  test("and is skipped by broadcasts and nudges if the rig's file shows it", async ({ expect }) => {
    const seat = await bench.start({ runtime: "command", command: ["env", "A=1", "sh"] });
    expect(seat.entry.refusal.code).toBe("seat_takes_no_messages");
    expect(await bench.send(seat, "echo raw > typed", { raw: true })).toEqual(DELIVERED);
    await expect.poll(() => bench.file("typed")).toBe("raw\n");
  });
});
