import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, vi } from "vitest";
import * as verbs from "../../src/api/verbs/index.js";
import { rigFile } from "../seats/support.js";

const IDENTITY = ["-c", "user.name=t", "-c", "user.email=t@example.com"];

/** The global `expect.poll` cannot be used by tests that run side by side. */
const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 100 });

export function git(cwd, ...args) {
  return execFileSync("git", ["--no-optional-locks", ...IDENTITY, ...args], {
    cwd,
    encoding: "utf8",
    stdio: "pipe",
  }).trim();
}

export function write(folder, files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
}

export function commit(folder, files, subject = `Change ${Object.keys(files)}`) {
  write(folder, files);
  git(folder, "add", "--force", "--", ...Object.keys(files));
  git(folder, "commit", "-qm", subject);
  return git(folder, "rev-parse", "HEAD");
}

/** A repository on `main`, and a rig whose queue lands changes there. Its seats share that folder unless they say otherwise. */
export class Project {
  #changes = 0;

  static async up(host, name, merge = {}, { members = [{ id: "a", runtime: "stub" }], folder = name, ...rest } = {}) {
    const project = new Project(host, name, join(host.folder, folder));
    git(host.folder, "init", "-qb", "main", project.folder);
    commit(project.folder, { "a.txt": "a\n", "b.txt": "b\n", ".gitignore": "*.local\n" });
    const placed = members.map((member) => ({ cwd: folder, ...member }));
    project.file = host.write(`${name}.yaml`, rigFile(name, placed, { merge: { into: "main", ...merge }, ...rest }));
    await host.json(["up", project.file], { env: { RIGMESH_STUB_LOG: host.folder } });
    return project;
  }

  constructor(host, name, folder) {
    Object.assign(this, { host, name, folder, client: host.client() });
  }

  git(...args) {
    return git(this.folder, ...args);
  }

  /** A new worktree with one commit on top of main. */
  change(files) {
    const folder = join(this.host.folder, `${this.name}-${++this.#changes}`);
    this.git("worktree", "add", "-qb", `change-${this.#changes}`, folder, "main");
    commit(folder, files);
    return folder;
  }

  submit(directory, more) {
    return verbs.merge.perform(this.client, { directory, source: `dev-a@${this.name}`, detach: true, ...more });
  }

  async entry({ id }) {
    return (await verbs.merges.list.perform(this.client, { rig: this.name })).find((each) => each.id === id);
  }

  async reaches(entry, state) {
    await eventually(async () => {
      const now = await this.entry(entry);
      expect(now?.state, now?.reason).toBe(state);
    });
    return this.entry(entry);
  }

  async land(files) {
    return this.reaches(await this.submit(this.change(files)), "landed");
  }

  item(id) {
    return verbs.queue.show.perform(this.client, { id });
  }

  async alerts(subject) {
    return (await verbs.inbox.perform(this.client, {})).entries.filter((each) => each.subject === subject);
  }

  async alert(subject) {
    await eventually(async () => expect(await this.alerts(subject)).toHaveLength(1));
    return (await this.alerts(subject))[0];
  }

  answer({ id }, choice, text) {
    return verbs.answer.perform(this.client, { id, choice, text });
  }

  /** The ids in the trailers of main's merges, oldest first. */
  landings() {
    return this.git("log", "--reverse", "--format=%(trailers:key=Rig-Merge,valueonly)", "main").match(/\S+/g) ?? [];
  }
}
