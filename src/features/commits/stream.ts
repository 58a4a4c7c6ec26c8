import type { Socket } from "node:net";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { RigError } from "../../api/errors.js";
import { CommitsAnswer, CommitsQuestion, CommitsRequest } from "../../api/gen/rigmesh/v1/commits.js";
import { MIB } from "../../api/limits.js";
import { decode, encode } from "../../api/rpc.js";
import { FIRST_PAGE, invalidCommits, LARGEST_PAGE } from "../../platform/git/negotiate.js";
import { isCommitId } from "../../platform/git/repository.js";
import { PACK_TIMEOUT_MS, type Supplier } from "../../platform/git/supply.js";
import { readFrame, writeFrame } from "../hosts/frames.js";
import type { Link } from "../hosts/link.js";
import { readStream, STALL_MS } from "../hosts/read-stream.js";
import type { StreamHandler } from "../hosts/streams.js";
import { lost } from "../hosts/wire.js";

export const COMMIT_STREAM = "commits";

const FRAME_BYTES = 16 * MIB;

/** Serves commits with what `supplierFor` gives, which rejects for one that the host may not have. */
export function serveCommits(
  supplierFor: (commit: string, host: string, signal: AbortSignal) => Promise<Supplier>,
): StreamHandler {
  return async (request, peer) => {
    const closed = new AbortController();
    const supplier = await supplierFor(decode(CommitsRequest, request).commit, peer.id, closed.signal);
    // Read while the stream's connection is made, and sent unasked.
    const firstPage = supplier.history({ skip: 0, count: FIRST_PAGE }).catch(failureOf);
    return async (stream) => {
      stream.on("close", () => closed.abort()).setTimeout(PACK_TIMEOUT_MS, () => stream.destroy());
      const answer = (fields: Partial<CommitsAnswer>): boolean =>
        writeFrame(stream, CommitsAnswer, CommitsAnswer.create(fields));
      answer(await firstPage);
      for (;;) {
        const { history, pack } = await readFrame(stream, CommitsQuestion, FRAME_BYTES);
        try {
          if (history) {
            answer(await supplier.history({ skip: history.skip, count: Math.min(history.count, LARGEST_PAGE) }));
            continue;
          }
          if (!pack || ![...pack.have, ...pack.shallow].every(isCommitId)) throw invalidCommits("no commit ids");
          const { packBytes, bytes } = await supplier.pack(pack);
          answer({ packBytes });
          return await pipeline(bytes, stream.resume());
        } catch (error) {
          if (stream.destroyed) throw error;
          answer(failureOf(error));
        }
      }
    };
  };
}

function failureOf(error: unknown): Pick<CommitsAnswer, "failure"> {
  return { failure: JSON.stringify(RigError.from(error)) };
}

/** Calls `use` with the supplier of `commit` on a linked host. */
export function withPeerSupplier(
  link: Link,
  commit: string,
  signal: AbortSignal,
  use: (supplier: Supplier) => Promise<void>,
): Promise<void> {
  return readStream(link, COMMIT_STREAM, encode(CommitsRequest, { commit }), signal, (stream) =>
    use(supplierOn(stream)),
  );
}

function supplierOn(stream: Socket): Supplier {
  async function ask(question: CommitsQuestion): Promise<CommitsAnswer> {
    stream.setTimeout(PACK_TIMEOUT_MS);
    if (question.history?.skip !== 0) writeFrame(stream, CommitsQuestion, question);
    const answer = await readFrame(stream, CommitsAnswer, FRAME_BYTES);
    if (answer.failure !== undefined) throw RigError.parse(answer.failure);
    return answer;
  }
  async function* exactly(size: number): AsyncGenerator<Buffer> {
    let left = size;
    for await (const chunk of stream.setTimeout(STALL_MS)) {
      left -= chunk.length;
      if (left < 0) throw invalidCommits("their pack is longer than was said");
      yield chunk;
      if (left === 0) return;
    }
    throw lost("The stream ended before the commits did.");
  }
  return {
    history: (history) => ask({ history }),
    pack: async (pack) => {
      const { packBytes } = await ask({ pack });
      return { packBytes, bytes: Readable.from(exactly(packBytes), { objectMode: false }) };
    },
  };
}
