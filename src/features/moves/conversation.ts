// A conversation travels as one file: a row of frames, each with a path and some more bytes of it.
import { createReadStream, existsSync } from "node:fs";
import { copyFile, type FileHandle, mkdir, open, stat } from "node:fs/promises";
import { basename, dirname, join, normalize } from "node:path";
import { Readable } from "node:stream";
import { RigError } from "../../api/errors.js";
import type { PackedConversation } from "../../api/gen/rigmesh/v1/moves.js";
import { LIMITS, MIB } from "../../api/limits.js";
import { replaceFileAsync } from "../../base/write-atomically.js";
import { adoptConversation, type ConversationStore } from "../agents/conversation-files.js";
import { agentFolder } from "../agents/folder.js";
import { CONVERSATION_STORES } from "../agents/formats.js";
import { Journal, parseIfWhole } from "../agents/journal.js";
import { SecretPrints } from "../agents/secret-prints.js";
import { hashFile } from "../attachments/blocks.js";
import type { FileStore } from "../attachments/file-store.js";
import { checkFileSize } from "../attachments/files.js";
import { placeFile } from "../seats/runtimes/stub/runtime.js";
import type { SeatPlan } from "../seats/spec/plan.js";

const HEADER_BYTES = 8;
const NEWLINE = 10;

/** A stub's conversation is its place in its script. */
function stubStore(file: string): Pick<ConversationStore, "root" | "isPart" | "relocate"> {
  return { root: () => dirname(file), isPart: (name) => name === basename(file) };
}

/** Each piece but the last ends a line, so none cuts a secret in two. */
async function* wholeLines(path: string): AsyncGenerator<Buffer> {
  let held: Buffer[] = [];
  for await (const chunk of createReadStream(path, { highWaterMark: MIB / 4 })) {
    const end = chunk.lastIndexOf(NEWLINE) + 1;
    if (end > 0) yield Buffer.concat([...held, chunk.subarray(0, end)]);
    held = [...(end > 0 ? [] : held), chunk.subarray(end)];
  }
  yield Buffer.concat(held);
}

/** A line of JSON stays one, also where a secret is all digits. It is padded, so that offsets into the file still hold. */
function masked(bytes: Buffer, prints: SecretPrints): Buffer {
  const text = bytes.toString();
  if (prints.mask(text) === text) return bytes;
  const maskLine = (line: string): string => {
    const [plain, parsed] = [prints.mask(line), parseIfWhole(line)];
    if (plain === line || parsed === undefined || parseIfWhole(plain) !== undefined) return plain;
    return JSON.stringify(parsed, (_key, value) => (typeof value === "string" ? prints.mask(value) : value));
  };
  const keepLength = (line: string): string => {
    const after = maskLine(line);
    return after + " ".repeat(Math.max(0, Buffer.byteLength(line) - Buffer.byteLength(after)));
  };
  return Buffer.from(text.split("\n").map(keepLength).join("\n"));
}

async function* frames(root: string, names: string[], prints: SecretPrints): AsyncGenerator<Buffer> {
  for (const name of names) {
    for await (const piece of wholeLines(join(root, name))) {
      const [header, bytes] = [Buffer.alloc(HEADER_BYTES), prints.isEmpty ? piece : masked(piece, prints)];
      header.writeUInt32BE(Buffer.byteLength(name));
      header.writeUInt32BE(bytes.length, 4);
      yield Buffer.concat([header, Buffer.from(name), bytes]);
    }
  }
}

async function findParts(
  home: string,
  seat: SeatPlan,
): Promise<{ id: string; root: string; names: string[] } | undefined> {
  const place = placeFile(home, seat.name);
  if (seat.runtime === "stub")
    return existsSync(place) ? { id: "stub", root: dirname(place), names: [basename(place)] } : undefined;
  const { launch, conversation } = new Journal(agentFolder(home, seat.name)).report;
  const store = CONVERSATION_STORES[seat.runtime];
  if (!store || launch?.runtime !== seat.runtime || !conversation || !existsSync(conversation.file)) return undefined;
  return { id: conversation.id, ...(await store.parts(conversation)) };
}

/** Stores a stopped seat's conversation, with the secrets of its launches masked. Nothing if it has none. */
export async function packConversation(files: FileStore, seat: SeatPlan): Promise<PackedConversation | undefined> {
  const parts = await findParts(files.home, seat);
  if (!parts) return undefined;
  const { id, root, names } = parts;
  const sizes = await Promise.all(names.map(async (name) => (await stat(join(root, name))).size));
  const size = sizes.reduce((sum, each) => sum + each);
  checkFileSize(`The conversation of ${seat.name}`, size);
  await files.checkRoom(size);
  const source = Readable.from(frames(root, names, new SecretPrints(agentFolder(files.home, seat.name))));
  return { id, archive: { name: "conversation", ...(await files.add(source, LIMITS.attachmentBytes)) } };
}

async function readAt(archive: FileHandle, position: number, length: number): Promise<Buffer> {
  return (await archive.read(Buffer.alloc(length), 0, length, position)).buffer;
}

/** By path, in order: where its pieces are. */
async function listFrames(archive: FileHandle, size: number): Promise<Map<string, Array<[number, number]>>> {
  const found = new Map<string, Array<[at: number, length: number]>>();
  for (let at = 0; at < size; ) {
    const header = await readAt(archive, at, HEADER_BYTES);
    const [start, length] = [at + HEADER_BYTES + header.readUInt32BE(), header.readUInt32BE(4)];
    if (start + length > size) throw malformed();
    const name = String(await readAt(archive, at + HEADER_BYTES, header.readUInt32BE()));
    found.set(name, [...(found.get(name) ?? []), [start, length]]);
    at = start + length;
  }
  return found;
}

function malformed(): RigError {
  return new RigError("protocol_mismatch", "A conversation is not well formed.", "Run the same rigmesh on both ends.");
}

/** Someone may have gone on with the copy that stayed here. */
async function keepIfDiverged(path: string, replacement: string): Promise<void> {
  const { size } = await stat(path).catch(() => ({ size: 0 }));
  if (size === 0) return;
  const digest = async (file: string): Promise<string> => (await hashFile(file, { end: size })).digest("hex");
  if ((await digest(path)) !== (await digest(replacement))) await copyFile(path, `${path}.before-move`);
}

/** Puts the files where the agent looks for them, and has the seat's next restore go on with them. It is safe to repeat. */
export async function unpackConversation(
  files: FileStore,
  seat: SeatPlan,
  env: NodeJS.ProcessEnv,
  { id, archive: { sha256, size } = { name: "", sha256: "", size: 0 } }: PackedConversation,
): Promise<void> {
  const agent = CONVERSATION_STORES[seat.runtime];
  const store = agent ?? stubStore(placeFile(files.home, seat.name));
  const root = store.root(seat.cwd, env);
  const archive = await files.open(sha256);
  try {
    const parts = await listFrames(archive, size);
    const [own] = parts.keys();
    const isAllowed = (name: string): boolean => normalize(name) === name && store.isPart(name, id);
    if (!own || !/^\w[\w-]*$/.test(id) || ![...parts.keys()].every(isAllowed)) throw malformed();
    for (const [name, pieces] of parts) {
      const path = join(root, name);
      await mkdir(dirname(path), { recursive: true, mode: 0o700 });
      await replaceFileAsync(path, async (scratch) => {
        const file = await open(scratch, "w", 0o600);
        try {
          for (const [index, piece] of pieces.entries()) {
            const bytes = await readAt(archive, ...piece);
            const end = index === 0 && name === own && store.relocate ? Math.max(0, bytes.indexOf(NEWLINE)) : 0;
            if (end > 0) await file.writeFile(store.relocate?.(bytes.toString("utf8", 0, end), seat.cwd) ?? "");
            await file.writeFile(bytes.subarray(end));
          }
          await file.sync();
        } finally {
          await file.close();
        }
        if (agent) await keepIfDiverged(path, scratch);
      });
    }
    if (agent) await adoptConversation(files.home, seat, agent, { id, file: join(root, own) });
  } finally {
    await archive.close();
  }
}
