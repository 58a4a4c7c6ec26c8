import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { queue } from "../../src/api/verbs/queue.js";
import { upStubs } from "../support/seats.js";

const PERSON = { GIT_AUTHOR_NAME: "Ada", GIT_AUTHOR_EMAIL: "ada@example.com" };
const ENV = { PATH: process.env.PATH, GIT_COMMITTER_NAME: "Ada", GIT_COMMITTER_EMAIL: "ada@example.com", ...PERSON };

/** A real repository. */
export class Repo {
  constructor(path) {
    this.path = path;
  }

  /** With one commit on main, unless it is to be `empty`. */
  static create(path, { empty = false, format = "sha1" } = {}) {
    mkdirSync(path, { recursive: true });
    const repo = new Repo(path);
    repo.git("init", "-b", "main", `--object-format=${format}`);
    if (!empty) repo.commit({ "README.md": `${path}\n` });
    return repo;
  }

  git(...args) {
    return this.feed("", ...args);
  }

  feed(input, ...args) {
    return execFileSync("git", args, { cwd: this.path, env: ENV, input, stdio: "pipe" }).toString().trim();
  }

  /** The clone has no remote. */
  clone(path, ...flags) {
    this.git("clone", ...flags, `file://${this.path}`, path);
    const clone = new Repo(path);
    clone.git("update-ref", "--no-deref", "-d", "refs/remotes/origin/HEAD");
    clone.git("remote", "remove", "origin");
    return clone;
  }

  write(files) {
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(join(this.path, name)), { recursive: true });
      writeFileSync(join(this.path, name), content);
    }
  }

  commit(files) {
    this.write(files);
    this.git("add", "-A");
    this.git("commit", "-m", "Work");
    return this.git("rev-parse", "HEAD");
  }

  /** Commits on a new branch from main. */
  branch(name, files) {
    this.git("checkout", "-b", name, "main");
    return this.commit(files);
  }

  at(ref) {
    return this.git("for-each-ref", "--format=%(objectname)", ref);
  }
}

/** Boots `dev-one@RIG`, or the members given, in the repository. */
export function seatIn(host, rig, repo, members = [{ id: "one" }]) {
  const full = members.map((member) => ({ runtime: "stub", cwd: repo.path, ...member }));
  return upStubs(host, rig, full);
}

export async function sendBranch(client, repo, id, destination, more) {
  const item = { id, destination, body: `review ${id}`, branch: true, directory: repo.path, ...more };
  return (await queue.create.perform(client, item)).item;
}
