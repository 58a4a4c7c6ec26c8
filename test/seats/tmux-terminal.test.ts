import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { programPath } from "../../src/base/programs.js";
import { withUtf8Locale } from "../../src/platform/tmux/locale.js";
import { Host } from "../support/host.js";
import { upStubs } from "../support/seats.js";
import { Bench, readIfThere } from "./support.js";

let host;
/** Its panes stand in for people's terminals. */
let terminals;
beforeAll(async () => {
  host = await Host.start({ env: { LANG: "C" } });
  terminals = new Bench();
});
afterAll(async () => {
  await terminals.destroy();
  await host.destroy();
});

const sizeOf = (seat) => host.tmux("display-message", "-p", "-t", `=${seat}:`, "#{pane_width}x#{pane_height}").trim();
const file = (name) => readIfThere(join(host.folder, name));

test("a visitor's size, locale and terminal type leave no mark, and Shift+Enter stays Shift+Enter", async () => {
  const script = "locale charmap > charmap; stty raw -echo; printf 'café 界'; exec cat > keys";
  await upStubs(host, "one", [{ id: "a", command: ["sh", "-c", script] }]);
  const attach = ["env", "TERM=unheard-of", process.execPath, programPath("rig"), "attach", "dev-a@one"];
  const visitor = await terminals.tmux.open({ name: "visitor", argv: attach, cwd: "/", env: host.env });
  const press = (...keys) => terminals.tmux.run(["send-keys", "-t", visitor.row.id, ...keys]);
  await terminals.tmux.run(["resize-window", "-t", visitor.row.window, "-x", "20", "-y", "4"]);
  await expect.poll(() => visitor.capture(10)).toContain("café 界");
  await expect.poll(() => sizeOf("dev-a@one")).toBe("20x3");
  await upStubs(host, "two", [{ id: "b", command: ["cat"] }]);
  expect(sizeOf("dev-b@two")).toBe("200x50");

  // In one burst, as a slow link delivers them.
  await press("-l", "ab\x1b[27;2;13~\r");
  await expect.poll(() => file("keys")).toBe("ab\x1b[13;2u\r");
  await press("-l", "ab\x02d");
  await expect.poll(() => sizeOf("dev-a@one")).toBe("200x50");
  expect(file("charmap")).toBe("UTF-8\n");
});

test.each([
  [{ LANG: "de_DE.utf8" }, {}],
  [{ LANG: "de_DE" }, { LC_CTYPE: expect.stringContaining("UTF-8") }],
  [{ LANG: "en_US.UTF-8", LC_ALL: "C" }, { LC_ALL: expect.stringContaining("UTF-8") }],
])("a seat started from %j gets %j", (env, added) => {
  expect(withUtf8Locale(env)).toEqual({ ...env, ...added });
});

test.each([
  ["guarded", 'test -n "$TMUX" || exec tmux new-session -A -s desk'],
  ["unguarded", 'test -n "$INNER" || { unset TMUX; INNER=1 exec tmux new-session -A -s desk; }'],
])("seats stay apart when a .bashrc joins tmux, %s", async (rig, bashrc) => {
  writeFileSync(join(host.folder, ".bashrc"), `${bashrc}\nPS1='ready> '\n`);
  writeFileSync(join(host.folder, ".bash_profile"), ". ~/.bashrc\n");
  const seats = ["x", "y"].map((id) => ({ id, runtime: "terminal", env: { SHELL: "/bin/bash" } }));
  await upStubs(host, rig, seats);
  for (const { id } of seats) {
    const seat = `dev-${id}@${rig}`;
    await expect.poll(() => host.tmux("capture-pane", "-p", "-t", `=${seat}:`)).toContain("ready>");
    await host.json(["send", seat, "--raw", `{ echo $OPENRIG_SESSION_NAME; tmux ls -F '#S'; } > ${seat}`]);
    await expect.poll(() => file(seat)).toBe(`${seat}\n${rig === "guarded" ? "" : "desk\n"}`);
  }
  await host.json(["down", rig]);
});
