import { generateKeyPairSync } from "node:crypto";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { attempt, RigError } from "../../src/api/errors.js";
import { briefing } from "../../src/features/agents/briefing.js";
import { checkLayout, Layout, merge } from "../../src/features/layouts/layout.js";
import { isSignedBy, signed } from "../../src/features/layouts/signature.js";
import { readRig } from "../../src/features/seats/spec/read-rig.js";
import { checkRepositories } from "../../src/features/spanning/draft.js";
import { lacksLogin } from "../../src/features/spanning/logins.js";
import { sealPack } from "../../src/features/spanning/pack.js";
import { place } from "../../src/features/spanning/placement.js";
import { inside, RigFolder } from "../../src/features/spanning/rig-folder.js";
import { git, spanningFile } from "./support.js";

const root = mkdtempSync(join(tmpdir(), "rig-"));
afterAll(() => rmSync(root, { recursive: true }));

function project(members, top, files = {}) {
  const folder = mkdtempSync(join(root, "project-"));
  for (const [name, text] of Object.entries({ ...files, "rig.yaml": spanningFile("shop", members, top) }))
    writeFileSync(join(folder, name), text);
  return { folder, source: () => ({ plan: readRig(join(folder, "rig.yaml")).plan, cwd: null, warnings: [] }) };
}

const seat = (name, host) => ({ name: `${name}@shop`, host, pod: "dev", member: name, runtime: "stub" });
const base = {
  ...{ name: "shop", id: "one", moves: [], guests: [], intent: { version: 1, state: "up", fresh: false } },
  roster: {
    version: 1,
    origin: "laptop",
    file: "/rig.yaml",
    home: "home",
    pack: "0".repeat(64),
    signature: "",
    seats: [seat("a", "home"), seat("b", "far"), seat("c", "me")],
  },
};

test("no path from a peer leaves its folder", () => {
  const piece = fc.constantFrom("..", ".", "", "/", "//", "a", ".git", ".GIT", "~", "\0", "...", "\\");
  fc.assert(
    fc.property(fc.array(piece), fc.constantFrom("", "/"), (pieces, separator) => {
      const path = attempt(() => inside("/home/rigs/shop", pieces.join(separator)));
      if (!(path instanceof RigError)) expect(`${path}/`).toMatch(/^\/home\/rigs\/shop\/(?!(.*\/)?\.git\/)/i);
    }),
  );
  for (const name of ["../shop", ".", "a/b"]) expect(() => checkLayout({ ...base, name })).toThrow(RigError);
  const roster = { ...base.roster, seats: [{ ...seat("a", "me"), name: "../../a@shop" }] };
  expect(() => checkLayout({ ...base, roster })).toThrow(RigError);
});

test("a pack's files are not written through `..`, or through a link in a clone", async () => {
  const { pack } = await sealPack(project([{ id: "a" }]).source(), "laptop");
  const [home, victim] = [join(root, "home"), join(root, "victim")];
  const folder = new RigFolder(home, "shop");
  const file = { path: "/../../../../victim/x", executable: false, base64: "" };
  const repository = { name: "shop" };
  for (const path of [victim, folder.cloneOf(repository)]) mkdirSync(path, { recursive: true });
  symlinkSync(victim, join(folder.cloneOf(repository), "link"));
  const linked = {
    repositories: [repository],
    folders: { "/p": { repository: 0, prefix: "link" } },
    inPlace: [{ ...file, path: "/p/x" }],
  };
  for (const change of [{ files: [file] }, { inPlace: [file] }, linked])
    expect(() => folder.unpack({ ...pack, ...change }, [repository], [])).toThrow(/outside its folder/);
  expect(readdirSync(victim)).toEqual([]);
});

test("a file of secrets that the rig names, or that is committed, stops it from travelling", async () => {
  const named = project([{ id: "a" }], { startup: { files: [{ path: ".env" }] } }, { ".env": "KEY=1" });
  await expect(sealPack(named.source(), "laptop")).rejects.toThrow(/\.env holds secrets/);
  const { folder, source } = project([{ id: "a" }], {}, { "secrets.yaml": "KEY: 1" });
  for (const args of [
    ["init", "-q"],
    ["add", "-A"],
    ["commit", "-qm", "Begin"],
  ])
    git(folder, ...args);
  const { pack } = await sealPack(source(), "laptop");
  await expect(checkRepositories(pack, false)).rejects.toMatchObject({ code: "confirmation_required" });
});

test("replicas are spread evenly, and none leaves a host that is still listed", () => {
  const { plan } = project([{ id: "a" }]).source();
  const hosts = fc.uniqueArray(fc.constantFrom("a", "b", "c", "d"), { minLength: 1 });
  const spread = (count, hosts, before) => {
    const seats = Array.from({ length: count }, (_, n) => ({ ...plan.seats[0], name: `r-${n}@shop`, hosts }));
    return place({ ...plan, seats }, before, (host) => host ?? "self").seats;
  };
  fc.assert(
    fc.property(
      fc.integer({ min: 1, max: 12 }),
      hosts,
      fc.integer({ min: 1, max: 12 }),
      hosts,
      (n, first, m, second) => {
        const before = spread(n, first, []);
        const loads = first.map((host) => before.filter((each) => each.host === host).length);
        expect(Math.max(...loads) - Math.min(...loads)).toBeLessThanOrEqual(1);
        for (const [index, { host }] of spread(m, second, before).entries()) {
          expect(second).toContain(host);
          if (second.includes(before[index]?.host)) expect(host).toBe(before[index].host);
        }
      },
    ),
  );
});

test("each part of a layout is taken only from a host that may say it", () => {
  const roster = { ...base.roster, version: 2, seats: [] };
  const intent = { version: 3, state: "down", fresh: false };
  const move = (name, host) => ({ name, host, epoch: 1 });
  const theirs = {
    ...base,
    roster,
    intent,
    moves: [move("shop", "far"), move("b@shop", "home"), move("a@shop", "me"), move("c@shop", "far")],
  };
  const from = (id, manage, isSigned = false) => merge(new Layout(base), theirs, { id, manage }, "me", isSigned);
  expect(from("far", false)).toEqual({ ...base, moves: [move("b@shop", "home")] });
  expect(from("far", false, true)).toMatchObject({ roster, intent: base.intent });
  const moves = theirs.moves.filter(({ host }) => host !== "me");
  expect(from("home", false)).toEqual({ ...base, intent, moves });
  expect(from("laptop", true)).toEqual({ ...theirs, moves });
});

test("an agent lacks a login only where there is no sign of one", () => {
  const HOME = mkdtempSync(join(tmpdir(), "rig-"));
  onTestFinished(() => rmSync(HOME, { recursive: true }));
  const lacking = (env = {}) =>
    ["claude-code", "codex", "pi", "stub"].filter((runtime) => lacksLogin({ runtime, env }, { HOME }));
  const write = (path, text) => {
    mkdirSync(join(HOME, path, ".."), { recursive: true });
    writeFileSync(join(HOME, path), text);
  };
  for (const path of [".claude.json", ".pi/agent/auth.json", ".codex/config.toml"]) write(path, "{}");
  expect(lacking({ OPENAI_API_KEY: "" })).toEqual(["claude-code", "codex", "pi"]);
  expect(lacking({ OPENAI_API_KEY: "dummy" })).toEqual(["claude-code"]);
  write(".claude.json", '{"oauthAccount": {}}');
  write(".codex/config.toml", 'model_provider = "local"');
  write(".pi/agent/auth.json", '{"anthropic": {}}');
  expect(lacking()).toEqual([]);
});

test("a signature holds for one roster of one rig", () => {
  const { privateKey, publicKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const layout = signed(base, privateKey);
  const altered = [
    { ...layout, id: "two" },
    { ...layout, roster: { ...layout.roster, pack: "1".repeat(64) } },
  ];
  expect([layout, ...altered].map((each) => isSignedBy(each, publicKey))).toEqual([true, false, false]);
});

test("an agent's briefing lists its peers on all hosts", () => {
  const plan = { ...project([{ id: "a" }]).source().plan, part: "part.json" };
  const text = briefing({ home: root, hostId: "home", rig: plan, team: base.roster.seats, seat: plan.seats[0] });
  expect(text).toContain("- b@shop: on far; stub\n- c@shop: on me; stub");
});
