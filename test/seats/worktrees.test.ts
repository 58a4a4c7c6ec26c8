import { execSync } from "node:child_process";
import { existsSync, readdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { SeatRpc } from "../../src/api/services.js";
import { Host } from "../support/host.js";
import { readIfThere, rigFile } from "./support.js";

let host: Host;
let client: ReturnType<Host["client"]>;
let rigs = 0;
beforeAll(async () => {
  host = await Host.start();
  client = host.client();
  host.write(".gitconfig", '[user]\nname = t\nemail = t@example.com\n[protocol "file"]\nallow = always\n');
});
afterAll(() => host.destroy());

const sh = (cwd, line) => execSync(line, { cwd, env: host.env, encoding: "utf8", stdio: "pipe" }).trim();
const COMMIT = "git commit -q --allow-empty -m";

/** A repository, and a rig with one seat in a worktree of it. */
function project(member = {}, others = []) {
  const name = `r${++rigs}`;
  const repo = dirname(dirname(host.write(`${name}/repo/app/main.txt`, "one")));
  sh(repo, `git init -qb main && git add . && ${COMMIT} First`);
  const write = (changed) => {
    const main = { id: "main", runtime: "terminal", cwd: "repo/app", worktree: true, ...member, ...changed };
    return host.write(`${name}/rig.yaml`, rigFile(name, [main, ...others]));
  };
  const target = write({});
  return {
    ...{
      name,
      repo,
      target,
      write,
      branch: `rig/${name}/dev-main`,
      tree: join(host.home, "worktrees", `dev-main@${name}`),
    },
    up: async (options) => (await client.call(SeatRpc.up, { target, env: host.env, ...options })).rigs[0].seats[0],
    down: () => client.call(SeatRpc.down, { name }),
    remove: async () => (await client.call(SeatRpc.down, { name, delete: true })).warnings.join(" "),
    branches: () => sh(repo, "git branch --format='%(refname:short)' --list 'rig/*'"),
  };
}

/** One whose seat has run, and is stopped. */
async function used(member) {
  const made = project(member);
  await made.up();
  await made.down();
  return made;
}

test("a seat runs in the same subfolder of its own tree, on its own branch, and --plan makes neither", async () => {
  const { repo, tree, branch, up, branches, remove } = project({ runtime: "stub" });
  await up({ plan: true });
  expect([branches(), existsSync(tree)]).toEqual(["", false]);
  await up();
  expect(host.tmux("list-panes", "-a", "-F", "#{pane_current_path}")).toContain(join(tree, "app"));
  expect(sh(tree, "git branch --show-current")).toBe(branch);
  expect(await up()).toEqual(expect.not.objectContaining({ detail: expect.any(String) }));
  sh(tree, `${COMMIT} Merged`);
  sh(repo, `git merge -q ${branch}`);
  expect([await remove(), branches(), existsSync(tree)]).toEqual(["", "", false]);
});

test("is refused outside a repository, and for a base that is not there", async () => {
  await expect(project({ cwd: "." }).up()).rejects.toThrow("not in a git repository");
  await expect(project({ worktree: { base: "--all" } }).up()).rejects.toThrow('no branch, tag or commit "--all"');
});

describe("whatever was done to a worktree", () => {
  test.each([
    ["touch notes", "uncommitted work", undefined],
    [`${COMMIT} Mine`, "not merged", undefined],
    ["git worktree lock --reason mine .", "locked (mine)", undefined],
    [`git switch -q --detach && ${COMMIT} Mine`, "not merged", "on no branch"],
    ["GIT_SEQUENCE_EDITOR='echo break >' git rebase -i HEAD", "middle of a rebase", "middle of a rebase"],
    ["git update-ref -d HEAD", "uncommitted work", "has been deleted"],
  ])("after `%s` it starts as it is, and is not removed", async (line, why, note) => {
    const { tree, up, remove } = await used();
    sh(tree, line);
    expect((await up()).detail).toEqual(note && expect.stringContaining(note));
    expect([await remove(), existsSync(tree)]).toEqual([expect.stringContaining(why), true]);
    expect((await up()).detail).toContain("an earlier seat left");
  });

  test("on another branch it is removed, and that branch stays", async () => {
    const { repo, tree, branch, up, remove } = await used();
    sh(tree, `git switch -qc feature && ${COMMIT} Mine && git branch -D ${branch}`);
    expect((await up()).detail).toContain("on feature");
    expect([await remove(), existsSync(tree), sh(repo, "git log -1 --format=%s feature")]).toEqual(["", false, "Mine"]);
  });

  test("removed by hand, it comes back on today's commit, and leaves no branch behind", async () => {
    const { repo, tree, up, remove, branches } = await used();
    rmSync(tree, { recursive: true });
    sh(repo, `${COMMIT} Second`);
    await up();
    expect(sh(tree, "git log -1 --format=%s")).toBe("Second");
    rmSync(tree, { recursive: true });
    expect((await up()).detail).toContain("folder has gone");
    expect([await remove(), branches(), sh(repo, "git worktree list | wc -l")]).toEqual(["", "", "1"]);
  });

  test("removed by hand, it loses no commit, on its branch or on none", async () => {
    const { repo, tree, branch, up, remove } = await used();
    sh(tree, `${COMMIT} Kept && git switch -q --detach && ${COMMIT} Detached`);
    rmSync(tree, { recursive: true });
    const warnings = await remove();
    expect(warnings).toContain(`${branch} stays`);
    expect(sh(repo, `git log -1 --format=%s ${/\S+-saved-\w+/.exec(warnings)}`)).toBe("Detached");
    expect((await up()).detail).toContain("not merged");
    expect(sh(tree, "git log -1 --format=%s")).toBe("Kept");
  });

  test("moved, its new place is named, and nothing there is touched", async () => {
    const { repo, tree, up, remove } = await used();
    sh(repo, `git worktree move ${tree} ../moved`);
    await expect(up()).rejects.toThrow(/checked out in \S+moved/);
    expect(await remove()).toMatch(/checked out in \S+moved/);
    expect(sh(join(repo, "../moved"), "git status --porcelain && git log --format=%s")).toBe("First");
  });

  test("it follows a repository that has moved, but not one that was made anew", async () => {
    const { repo, tree, write, up, down } = await used();
    sh(tree, `${COMMIT} Mine && mv ${repo} ${repo}2`);
    write({ cwd: "repo2/app" });
    await up();
    expect(sh(tree, "git log -1 --format=%s")).toBe("Mine");
    await down();
    sh(`${repo}2`, `rm -rf .git && git init -q && ${COMMIT} Anew`);
    await expect(up()).rejects.toThrow("is not a worktree of");
  });

  test("half made by a crash, it is made again", async () => {
    const { repo, tree, branch, up } = project();
    sh(repo, `git worktree add --no-checkout --lock --reason "rigmesh is making this worktree" -b ${branch} ${tree}`);
    await up();
    expect(readdirSync(join(tree, "app"))).toEqual(["main.txt"]);
  });
});

test("a failing hook is reported, and a failed up leaves no tree or branch", async () => {
  const { name, repo, tree, up, branches } = project({}, [{ id: "b", runtime: "stub", cwd: "repo", worktree: true }]);
  sh(repo, `git branch rig/${name}/dev-b/in-the-way`);
  await expect(up()).rejects.toThrow("in-the-way");
  expect([existsSync(tree), branches()]).toEqual([false, `rig/${name}/dev-b/in-the-way`]);
  sh(repo, `git branch -D rig/${name}/dev-b/in-the-way`);
  host.write(`${name}/repo/.git/hooks/post-checkout`, "#!/bin/sh\necho no luck >&2; exit 1\n", { mode: 0o755 });
  expect(await up()).toMatchObject({ outcome: "fresh", detail: expect.stringContaining("no luck") });
});

describe("a worktree that is ready", () => {
  test("has its base, submodules, copies and setup, and goes unless either holds work", async () => {
    const setup = "cat .env lib/app/main.txt >> ../../../seen";
    const { repo, tree, up, down, remove } = project({ worktree: { base: "main", copy: [".env", "absent"], setup } });
    sh(repo, `git submodule -q add ${project().repo} lib && ${COMMIT} Based && git switch -qc mine && ${COMMIT} Later`);
    sh(repo, "printf KEY= > .env");
    expect((await up()).detail).toMatch(/^\S+absent was not copied/);
    await down();
    await up();
    expect([readIfThere(join(host.folder, "seen")), sh(tree, "git log -1 --format=%s")]).toEqual(["KEY=one", "Based"]);
    sh(join(tree, "lib"), `git switch -qc work && ${COMMIT} Inner && git switch -q --detach HEAD~`);
    expect(await remove()).toContain("a submodule has commits");
    sh(join(tree, "lib"), "git branch -D work");
    sh(tree, "echo edited >> .env");
    await up();
    expect(await remove()).toContain(".env differs");
    sh(tree, "rm .env");
    await up();
    expect([await remove(), existsSync(tree)]).toEqual(["", false]);
  });

  test("a failed setup fails that seat alone, with its log, and the next start is still its first", async () => {
    const setup = "echo installing\ntest -e ../../../mended\ncp /bin/cat app/tool";
    const startup = { actions: [{ type: "send_text", value: "first-words" }] };
    const member = { runtime: "command", command: ["./tool"], worktree: { setup }, startup };
    const { name, target, up } = project(member, [{ id: "b", runtime: "terminal" }]);
    const [failed, other] = (await client.call(SeatRpc.up, { target, env: host.env })).rigs[0].seats;
    expect([failed.outcome, other.outcome]).toEqual(["failed", "fresh"]);
    expect(failed.detail).toContain('(exit code 1): "installing"');
    expect(readIfThere(/\S+setup\.log/.exec(failed.detail)[0])).toBe("installing\n");
    host.write("mended", "");
    expect(await up()).toMatchObject({ outcome: "fresh" });
    const screen = async () => (await client.call(SeatRpc.capture, { seat: `dev-main@${name}` })).content;
    await expect.poll(screen).toContain("first-words");
  });

  test("down does not wait for a setup", async () => {
    const { tree, up, down } = project({ worktree: { setup: "touch begun; sleep 600" } });
    const starting = up();
    await expect.poll(() => existsSync(join(tree, "begun"))).toBe(true);
    await down();
    expect((await starting).detail).toContain("the rig was stopped");
  });

  test.each(["../secret", "/etc/hosts", "a/../../b", ".git/config", "."])("copy refuses %s", async (path) => {
    await expect(project({ worktree: { copy: [path] } }).up()).rejects.toMatchObject({ code: "invalid_file" });
  });
});
