import type { Socket } from "node:net";
import { addAbortSignal } from "node:stream";
import { RigError } from "../../api/errors.js";
import { TerminalInput, TerminalOutput, TerminalRequest } from "../../api/gen/rigmesh/v1/terminals.js";
import { MIB } from "../../api/limits.js";
import { needsManage } from "../../api/remote.js";
import { type Codec, decode, encode } from "../../api/rpc.js";
import { readFrames, writeFrame } from "../hosts/frames.js";
import type { Link } from "../hosts/link.js";
import type { StreamHandler } from "../hosts/streams.js";
import type { LocalTerminals } from "./local.js";
import type { Inputs, Screen } from "./terminal.js";

export const TERMINAL_STREAM = "terminal";

/** Nothing passes once `manage` is taken back. This is how soon a visitor is dropped when nothing tries to. */
const ACCESS_CHECK_MS = 500;

function write<T>(stream: Socket, codec: Codec<T>, message: T): Promise<void> {
  return new Promise((resolve) => writeFrame(stream, codec, message, () => resolve()));
}

async function send(stream: Socket, inputs: Inputs): Promise<void> {
  for await (const input of inputs) await write(stream, TerminalInput, input);
}

/** A terminal on a seat of a linked host. */
export async function* openRemote(link: Link, request: TerminalRequest, inputs: Inputs, signal: AbortSignal): Screen {
  const stream = addAbortSignal(signal, await link.openStream(TERMINAL_STREAM, encode(TerminalRequest, request)));
  const end = (): unknown => stream.end();
  send(stream, inputs).then(end, end);
  let ending: string | undefined;
  try {
    for await (const output of readFrames(stream, TerminalOutput, MIB)) {
      ending = output.ending;
      if (ending !== undefined) break;
      yield output.data;
    }
  } catch {
    // A stream that breaks and one that ends early are the same loss.
  } finally {
    stream.destroy();
  }
  if (ending === "") return;
  if (ending) throw RigError.parse(ending);
  const host = link.peer.id;
  const hint = `Attach again when \`rig host ls\` shows it up; its seats do not need the link.`;
  throw new RigError("host_unreachable", `The link to ${host} was lost.`, hint, { host });
}

/** Serves terminals to the peers that may manage this host, for as long as they may. */
export function serveRemote(self: string, terminals: LocalTerminals): StreamHandler {
  return async (bytes, peer) => {
    if (!peer.manage) throw needsManage(self, peer.id);
    const request = decode(TerminalRequest, bytes);
    return async (stream) => {
      const abort = new AbortController();
      const allowed = (): boolean => {
        if (!peer.manage) abort.abort(needsManage(self, peer.id));
        return !abort.signal.aborted;
      };
      async function* inputs(): Inputs {
        for await (const input of readFrames(stream, TerminalInput, MIB)) if (allowed()) yield input;
      }
      const check = setInterval(allowed, ACCESS_CHECK_MS);
      stream.on("close", () => abort.abort());
      let ending = "";
      try {
        for await (const data of terminals.open(request, inputs(), abort.signal)) {
          if (allowed()) await write(stream, TerminalOutput, { data });
        }
      } catch (error) {
        ending = JSON.stringify(RigError.from(error));
      }
      clearInterval(check);
      await write(stream, TerminalOutput, { data: Buffer.alloc(0), ending });
      stream.end();
    };
  };
}
