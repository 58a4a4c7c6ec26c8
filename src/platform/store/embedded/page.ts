// PostgreSQL's page format, as far as finding damage needs it: "Database Page Layout" in its manual.

export const PAGE_BYTES = 8192;

const LANES = 32;
const CHECKSUM_SEEDS = Int32Array.from([
  0x5b1f36e9, 0xb8525960, 0x02ab50aa, 0x1de66d2a, 0x79ff467a, 0x9bb9f8a3, 0x217e7cd2, 0x83e13d2c, 0xf8d4474f,
  0xe39eb970, 0x42c6ae16, 0x993216fa, 0x7b093b5d, 0x98daff3c, 0xf718902a, 0x0b1c9cdb, 0xe58f764b, 0x187636bc,
  0x5d7b3bb1, 0xe73de7de, 0x92bec979, 0xcca6c0b2, 0x304a0979, 0x85aa43d4, 0x783125bb, 0x6ca8eaa2, 0xe407eac6,
  0x4b5cfc3e, 0x9fbf8c76, 0x15ca20be, 0xf2ca9fd3, 0x959bd756,
]);
const FNV_PRIME = 16777619;
const EMPTY = Buffer.alloc(PAGE_BYTES);

/** A file is grown with such pages, and a crash can leave them so. */
export function isEmpty(page: Buffer): boolean {
  return page.equals(EMPTY);
}

export function hasValidChecksum(page: Buffer, block: number): boolean {
  const words = new Int32Array(page.buffer, page.byteOffset, PAGE_BYTES / 4);
  const sums = CHECKSUM_SEEDS.slice();
  // Two rounds of zeros follow the page, and the checksum's own 16 bits count as zeros.
  for (let index = 0; index < words.length + 2 * LANES; index++) {
    const word = index < words.length ? (words[index] ?? 0) : 0;
    const mixed = (sums[index % LANES] ?? 0) ^ (index === 2 ? word & ~0xffff : word);
    sums[index % LANES] = Math.imul(mixed, FNV_PRIME) ^ (mixed >>> 17);
  }
  return ((sums.reduce((all, sum) => all ^ sum, block) >>> 0) % 65535) + 1 === page.readUInt16LE(8);
}

/** The position in the write-ahead log of the page's last change. */
export function changedAt(page: Buffer): number {
  return page.readUInt32LE(0) * 2 ** 32 + page.readUInt32LE(4);
}

const [LEAF, DELETED, META, HALF_DEAD] = [1, 4, 8, 16];
const HEADER_BYTES = 24;
/** On a leaf, an entry with this bit holds a list of rows where others hold one row's address. */
const IS_LIST = 0x2000;

/** The blocks that a page of a B-tree points to: its table's if it is a leaf, and else the index's own. */
export function pointersOf(page: Buffer): { leaf: boolean; blocks: number[] } {
  const flags = page.readUInt16LE(PAGE_BYTES - 4);
  if (flags & META) return { leaf: false, blocks: [page.readUInt32LE(HEADER_BYTES + 8)] };
  const leaf = (flags & LEAF) !== 0;
  const blocks: number[] = [];
  if (flags & (DELETED | HALF_DEAD)) return { leaf, blocks };
  // The first entry of a page that has a right neighbour is only its upper bound.
  const first = HEADER_BYTES + (page.readUInt32LE(PAGE_BYTES - 12) === 0 ? 0 : 4);
  for (let slot = first; slot < page.readUInt16LE(12); slot += 4) {
    const entry = page.readUInt16LE(slot) & 0x7fff;
    if (leaf && page.readUInt16LE(entry + 6) & IS_LIST) continue;
    blocks.push(page.readUInt16LE(entry) * 65536 + page.readUInt16LE(entry + 2));
  }
  return { leaf, blocks };
}
