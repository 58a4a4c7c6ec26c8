import type { Alias, ParsedNode, Scalar, YAMLMap } from "yaml";
import { formatBytes, LIMITS } from "../../api/limits.js";
import { parseNumber } from "../../base/json.js";
import { loadYaml } from "./libraries.cjs";
import type { DataPath } from "./schema.js";
import type { Fault } from "./source.js";
import { BARE_TEMPLATE, NO_BREAK_SPACE, TOO_DEEP } from "./syntax.js";

/** A file's values with their places. Aliases and merge keys are resolved: an alias shares its anchor's tree. */
export type Tree = Extent &
  (
    | { kind: "scalar"; value: unknown; spelling: string }
    | { kind: "array"; items: Tree[] }
    | { kind: "object"; entries: Map<string, Entry> }
  );

export interface Entry {
  keyOffset: number;
  value: Tree;
}

interface Extent {
  offset: number;
  /** Roughly the bytes it takes with every alias written out. */
  weight: number;
  depth: number;
}

const NODE_WEIGHT = 16;
const ALIAS_BYTES = 4 * LIMITS.fileBytes;

export function buildTree(root: ParsedNode): { tree?: Tree; faults: Fault[] } {
  const { isAlias, isMap, isScalar } = loadYaml();
  const anchors = new Map<string, Tree>();
  const faults: Fault[] = [];
  let aliasBytes = 0;

  function build(node: ParsedNode | null, fallbackOffset: number): Tree {
    if (node === null) return empty(fallbackOffset);
    const [offset] = node.range;
    if (isAlias(node)) return follow(node, offset);
    let tree: Tree;
    if (isScalar(node)) {
      tree = scalar(node, offset);
    } else if (isMap(node)) {
      const entries = entriesOf(node);
      const values = [...entries.values()].map(({ value }) => value);
      tree = { kind: "object", entries, ...extent(offset, values) };
    } else {
      const items = node.items.map((item) => build(item, offset));
      tree = { kind: "array", items, ...extent(offset, items) };
    }
    if (tree.depth === LIMITS.fileNesting + 1) faults.push({ offset, ...TOO_DEEP });
    // Set only now, so that an alias inside its own anchor is unknown rather than endless.
    if (node.anchor) anchors.set(node.anchor, tree);
    return tree;
  }

  function follow({ source }: Alias, offset: number): Tree {
    const target = anchors.get(source);
    if (!target) {
      const hint = `Define &${source} before it, or put the value in quotes if it is text.`;
      faults.push({ offset, message: `The alias *${source} refers to no earlier anchor.`, hint });
    }
    if (!target || aliasBytes > ALIAS_BYTES) return empty(offset);
    aliasBytes += target.weight;
    if (aliasBytes <= ALIAS_BYTES) return target;
    const message = `The aliases expand to more than the limit of ${formatBytes(ALIAS_BYTES)}.`;
    faults.push({ offset, message, hint: "Use fewer aliases of aliases." });
    return empty(offset);
  }

  function entriesOf(map: YAMLMap.Parsed): Map<string, Entry> {
    const entries = new Map<string, Entry>();
    const merged: Tree[] = [];
    for (const pair of map.items) {
      const key = build(pair.key, map.range[0]);
      const value = build(pair.value, key.offset);
      const unquoted = isScalar(pair.key) && pair.key.type === "PLAIN";
      if (key.kind !== "scalar") {
        const notText = { message: "A key must be text.", hint: "Put the whole value in quotes." };
        faults.push({ offset: map.range[0], ...(key.kind === "object" ? BARE_TEMPLATE : notText) });
      } else if (unquoted && /^-?\u00a0/.test(key.spelling)) {
        faults.push({ offset: key.offset, ...NO_BREAK_SPACE });
      } else if (unquoted && key.spelling === "<<") {
        merged.push(value);
      } else if (entries.has(key.spelling)) {
        const message = `Duplicate key ${JSON.stringify(key.spelling)}.`;
        faults.push({
          offset: key.offset,
          message,
          hint: "Keep one of them, or check the indentation.",
          discreet: true,
        });
      } else {
        entries.set(key.spelling, { keyOffset: key.offset, value });
      }
    }
    for (const source of merged.flatMap((value) => (value.kind === "array" ? value.items : [value]))) {
      if (source.kind === "object") {
        for (const [key, entry] of source.entries) if (!entries.has(key)) entries.set(key, entry);
      } else if (faults.length === 0) {
        faults.push({ offset: source.offset, message: "Only maps can be merged.", hint: "Write `<<: *anchor`." });
      }
    }
    return entries;
  }

  const tree = build(root, 0);
  return faults.length > 0 ? { faults } : { tree, faults };
}

function empty(offset: number): Tree {
  return { kind: "scalar", value: null, spelling: "", offset, weight: NODE_WEIGHT, depth: 0 };
}

function scalar({ value, source: spelling }: Scalar.Parsed, offset: number): Tree {
  const kept = typeof value === "number" ? exactNumber(value, spelling) : value;
  return { kind: "scalar", value: kept, spelling, offset, weight: NODE_WEIGHT + spelling.length, depth: 0 };
}

/** A double would round a 64-bit id. JSON has no .inf or .nan, so those stay text. */
function exactNumber(rounded: number, spelling: string): unknown {
  if (/^[-+]?\d+$|^0[xo]/.test(spelling))
    return Number.isSafeInteger(rounded) ? rounded : parseNumber(String(BigInt(spelling)));
  if (/^-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?$/i.test(spelling)) return parseNumber(spelling);
  return Number.isFinite(rounded) ? rounded : spelling;
}

function extent(offset: number, children: Tree[]): Extent {
  return {
    offset,
    weight: children.reduce((sum, child) => sum + child.weight, NODE_WEIGHT),
    depth: 1 + children.reduce((deepest, child) => Math.max(deepest, child.depth), 0),
  };
}

/** Where the value at `path` is written; failing that, the nearest thing that holds it. */
export function offsetOf(root: Tree, path: DataPath): number {
  let tree = root;
  let offset = root.offset;
  for (const step of path) {
    const entry = tree.kind === "object" ? tree.entries.get(String(step)) : undefined;
    const next = tree.kind === "array" ? tree.items[Number(step)] : entry?.value;
    if (!next) break;
    // A list or map starts on the line after its key, and people look for the key.
    offset = entry && next.kind !== "scalar" ? entry.keyOffset : next.offset;
    tree = next;
  }
  return offset;
}
