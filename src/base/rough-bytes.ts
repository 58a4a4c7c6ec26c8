/** About how much text and binary data a value holds. Instances of classes are live parts of the node, and count as none. */
export function roughBytes(value: unknown, depth = 4): number {
  if (typeof value === "string") return value.length;
  if (typeof value !== "object" || value === null || depth === 0) return 0;
  if (value instanceof Uint8Array) return value.length;
  let bytes = 0;
  if (Array.isArray(value)) for (const part of value) bytes += roughBytes(part, depth - 1);
  else if (isPlain(value)) for (const key in value) bytes += roughBytes(value[key], depth - 1);
  return bytes;
}

function isPlain(value: object): value is Record<string, unknown> {
  return value.constructor === Object;
}
