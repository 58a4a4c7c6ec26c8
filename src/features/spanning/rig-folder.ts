import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve, sep } from "node:path";
import { RigError } from "../../api/errors.js";
import { indexBy } from "../../base/collections.js";
import { stringifyJson } from "../../base/json.js";
import { replaceFile, writeAtomically } from "../../base/write-atomically.js";
import { realPath } from "../../platform/git/worktree.js";
import type { RigSource } from "../seats/source.js";
import { COPY_PREFIX, isCloned } from "./clone.js";
import { mapFiles, type Pack, type PackedFile } from "./pack.js";
import type { PackedRepository } from "./repositories.js";

/** How far this host has come with a rig. It is written after each step, so one that a crash cut short is repeated. */
export interface Progress {
  id?: string;
  pack?: string;
  intent?: number;
}

/** `path` under `folder`. It is a peer's, so it is refused if it could lead anywhere else. */
export function inside(folder: string, path: string): string {
  if (!path.includes("\0") && !path.split("/").some((part) => ["..", ".git"].includes(part.toLowerCase())))
    return resolve(folder, `./${path}`);
  throw outside(path);
}

function outside(path: string): RigError {
  const message = `The rig's file ${JSON.stringify(path.slice(0, 200))} would lie outside its folder.`;
  return new RigError(
    "invalid_argument",
    message,
    "Keep the rig's files out of `.git`, and of folders that are links.",
  );
}

/**
 * `rigs/NAME` in the home, for a rig that spans hosts.
 *
 *   packs/      what arrived, by its SHA-256, to be passed on to the rig's other hosts
 *   part.json   the plan, with this host's paths
 *   files/      the files that the plan names; replaced with each pack
 *   repos/      the clones
 *   work/       the folders that lie in no repository
 */
export class RigFolder {
  readonly root: string;
  readonly part: string;

  constructor(home: string, rig: string) {
    this.root = join(home, "rigs", rig);
    this.part = join(this.root, "part.json");
  }

  get progress(): Progress {
    const file = join(this.root, "progress.json");
    return existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : {};
  }

  advance(progress: Progress): void {
    mkdirSync(this.root, { recursive: true, mode: 0o700 });
    writeAtomically(join(this.root, "progress.json"), JSON.stringify({ ...this.progress, ...progress }));
  }

  readPack(sha256: string): Buffer | undefined {
    const file = join(this.root, "packs", sha256);
    return existsSync(file) ? readFileSync(file) : undefined;
  }

  writePack(sha256: string, bytes: Buffer): void {
    mkdirSync(join(this.root, "packs"), { recursive: true, mode: 0o700 });
    replaceFile(join(this.root, "packs", sha256), (path) => writeFileSync(path, bytes, { mode: 0o600, flush: true }));
  }

  keepPacks(keep: (sha256: string) => boolean): void {
    const folder = join(this.root, "packs");
    for (const name of existsSync(folder) ? readdirSync(folder) : []) if (!keep(name)) rmSync(join(folder, name));
  }

  writePart({ plan, cwd }: Pick<RigSource, "plan" | "cwd">): void {
    writeAtomically(this.part, stringifyJson({ plan: { ...plan, part: this.part }, cwd, warnings: [] }));
  }

  /** Leaves what seats may have worked in, and gives those folders. */
  clear(): string[] {
    for (const name of ["part.json", "files", "progress.json"])
      rmSync(join(this.root, name), { recursive: true, force: true });
    return ["repos", "work"].map((name) => join(this.root, name)).filter(existsSync);
  }

  cloneOf({ name }: PackedRepository): string {
    return inside(join(this.root, "repos"), basename(name));
  }

  /** The pack's repositories that this host has, or needs for `seats`. The home needs them all. */
  repositoriesFor({ plan, folders, repositories }: Pack, seats: string[], isHome: boolean): PackedRepository[] {
    const working = plan.seats.filter(({ name, ownFolder }) => !ownFolder && seats.includes(name));
    const used = new Set(working.map(({ cwd }) => folders[cwd]?.repository));
    return repositories.filter((each, index) => isHome || used.has(index) || isCloned(this.cloneOf(each)));
  }

  /** The pack's plan with this host's paths, given the clones that it keeps. The files that it names are in `files`. */
  localize(pack: Pack, clones: PackedRepository[], files = join(this.root, "files")): RigSource {
    const own = indexBy(
      pack.plan.seats.filter((seat) => seat.ownFolder),
      ({ cwd }) => cwd,
    );
    const folder = (path: string, written?: string): string =>
      written ? resolve(written.replace(/^~/, () => homedir())) : this.#folderOf(pack, path, pack.repositories);
    const plan = mapFiles(
      pack.plan,
      (path) => inside(files, path),
      (path) => this.#inPlace(pack, path, clones),
    );
    const seats = plan.seats.map((seat) => ({ ...seat, cwd: folder(seat.cwd, seat.ownFolder) }));
    const merge = plan.merge && {
      ...plan.merge,
      folder: folder(plan.merge.folder, own.get(plan.merge.folder)?.ownFolder),
    };
    return { plan: { ...plan, seats, merge }, cwd: pack.cwd && folder(pack.cwd), warnings: [] };
  }

  /** Writes all of a pack but its clones, which must be there. */
  unpack(pack: Pack, clones: PackedRepository[], seats: string[]): void {
    const source = this.localize(pack, clones);
    const [files, next] = [join(this.root, "files"), join(this.root, "files.next")];
    rmSync(next, { recursive: true, force: true });
    writeFiles(next, pack.files);
    rmSync(files, { recursive: true, force: true });
    renameSync(next, files);
    for (const file of pack.inPlace) {
      const path = this.#inPlace(pack, file.path, clones);
      this.#makeFolder(dirname(path));
      // A rename replaces a link that a commit has put there, where a write would follow it.
      replaceFile(path, (scratch) => writeFile(scratch, file));
    }
    for (const { name, ownFolder, cwd } of source.plan.seats)
      if (!ownFolder && seats.includes(name)) this.#makeFolder(cwd);
    this.writePart(source);
  }

  /** A clone's links are a peer's too. */
  #makeFolder(folder: string): void {
    if (!realPath(folder).startsWith(realPath(this.root) + sep)) throw outside(folder);
    mkdirSync(folder, { recursive: true });
  }

  #folderOf({ folders, repositories }: Pack, path: string, clones: PackedRepository[]): string {
    const { repository = -1, prefix = "" } = Object.hasOwn(folders, path) ? (folders[path] ?? {}) : {};
    const clone = clones.find((each) => each === repositories[repository]);
    return clone ? inside(this.cloneOf(clone), prefix) : inside(join(this.root, "work"), path);
  }

  /** In a clone, the file may differ from the committed one of its name, so it gets another. */
  #inPlace(pack: Pack, path: string, clones: PackedRepository[]): string {
    const folder = this.#folderOf(pack, dirname(path), clones);
    return inside(folder, `${folder.startsWith(join(this.root, "repos", sep)) ? COPY_PREFIX : ""}${basename(path)}`);
  }
}

function writeFile(path: string, { base64, executable }: PackedFile): void {
  writeFileSync(path, base64, { encoding: "base64", mode: executable ? 0o700 : 0o600 });
}

export function writeFiles(folder: string, files: PackedFile[]): void {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  for (const file of files) {
    const path = inside(folder, file.path);
    mkdirSync(dirname(path), { recursive: true });
    writeFile(path, file);
  }
}
