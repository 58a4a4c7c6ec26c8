import { RigError } from "../../api/errors.js";
import { PackRequest } from "../../api/gen/rigmesh/v1/spanning.js";
import { LIMITS } from "../../api/limits.js";
import { decode, encode } from "../../api/rpc.js";
import { parseJson } from "../../base/json.js";
import { sha256 } from "../../base/secrets.js";
import { introduce } from "../hosts/introductions.js";
import { readStream } from "../hosts/read-stream.js";
import { lost } from "../hosts/wire.js";
import type { Layout } from "../layouts/layout.js";
import type { Dependencies } from "./dependencies.js";
import type { Pack, SealedPack } from "./pack.js";
import { commitsOf } from "./repositories.js";
import { RigFolder } from "./rig-folder.js";

const PACK_STREAM = "rig.pack";
/** Its files are in base64, and its plan repeats a member's settings for each replica. */
const MOST_BYTES = 4 * LIMITS.rigFileBytes;

/** Hands packs from host to host. Any of a rig's hosts serves the others, and its roster says which bytes are right. */
export class Packs {
  /** By a pack that a command here is still checking: the hosts that may read it. */
  readonly #offers = new Set<{ rig: string; sha256: string; bytes: Buffer; hosts: string[] }>();

  constructor(private readonly parts: Dependencies) {
    parts.mesh.streams.set(PACK_STREAM, async (request, peer) => {
      const bytes = await this.#serve(decode(PackRequest, request), peer.id);
      return async (stream) => void stream.resume().end(bytes);
    });
  }

  /** Lets `hosts` read a pack until `work` ends, whatever the stored layout says. */
  async offering<T>(
    rig: string,
    { sha256, bytes }: Pick<SealedPack, "sha256" | "bytes">,
    hosts: string[],
    work: () => Promise<T>,
  ): Promise<T> {
    const offer = { rig, sha256, bytes, hosts };
    this.#offers.add(offer);
    try {
      return await work();
    } finally {
      this.#offers.delete(offer);
    }
  }

  /** Stores a new pack, and pins its commits. */
  async keep(rig: string, { pack, sha256, bytes }: SealedPack): Promise<void> {
    for (const repository of pack.repositories)
      for (const commit of commitsOf(repository)) await this.parts.commits.pin(repository.top, commit);
    new RigFolder(this.parts.home, rig).writePack(sha256, bytes);
  }

  /** Removes the rig's packs but the one of its roster, and any that is about to take that one's place. */
  prune(rig: string): void {
    const wanted = [
      this.parts.seats.layouts.get(rig)?.stored.roster.pack,
      ...[...this.#offers].map((each) => each.sha256),
    ];
    new RigFolder(this.parts.home, rig).keepPacks((sha256) => wanted.includes(sha256));
  }

  local(rig: string, sha256: string): Buffer | undefined {
    const offer = [...this.#offers].find((each) => each.sha256 === sha256);
    return offer?.bytes ?? new RigFolder(this.parts.home, rig).readPack(sha256);
  }

  of({ name, stored }: Layout): Pack | undefined {
    const bytes = this.local(name, stored.roster.pack);
    return bytes && parsePack(bytes);
  }

  /** Asking also lets this host fetch the pack's commits from `host`. */
  async fetch({ name, stored }: Layout, host: string, signal: AbortSignal): Promise<Buffer> {
    const request = { rig: name, sha256: stored.roster.pack };
    const chunks: Buffer[] = [];
    await readStream(this.parts.mesh.link(host), PACK_STREAM, encode(PackRequest, request), signal, async (stream) => {
      let size = 0;
      for await (const chunk of stream) {
        size += chunk.length;
        if (size > MOST_BYTES) break;
        chunks.push(chunk);
      }
    });
    const bytes = Buffer.concat(chunks);
    if (sha256(bytes) === request.sha256) return bytes;
    throw lost(`The files of ${name} did not arrive whole from ${host}.`);
  }

  async #serve({ rig, sha256 }: PackRequest, host: string): Promise<Buffer> {
    const { seats, store, commits, mesh, log } = this.parts;
    const layout = seats.layouts.get(rig);
    const isCurrent = layout?.stored.roster.pack === sha256 && layout.hosts.includes(host);
    const isOffered = [...this.#offers].some((each) => each.sha256 === sha256 && each.hosts.includes(host));
    const bytes = isCurrent || isOffered ? this.local(rig, sha256) : undefined;
    if (!bytes)
      throw new RigError("file_not_found", `${mesh.self.id} does not have the files of ${rig}.`, "Run `rig up` again.");
    if (!layout || !isCurrent) return bytes;
    await store.write((tx) => {
      for (const commit of parsePack(bytes).repositories.flatMap(commitsOf)) commits.lend(tx, commit, host);
    });
    // A host that was away must know the others before its seats write to them.
    if (layout.origin === mesh.self.id && !isOffered)
      await introduce(mesh, host, layout.workingHosts).catch((err) =>
        log.warn({ err, host }, "an introduction failed"),
      );
    return bytes;
  }
}

export function parsePack(bytes: Buffer): Pack {
  return parseJson<Pack>(String(bytes));
}
