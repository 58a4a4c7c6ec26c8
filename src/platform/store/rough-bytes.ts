/** About how much text and binary data a value holds. Instances of classes are live parts of the node, and count as none. */
export function roughBytes(value: unknown, depth = 4): number {
  if (typeof value === "string") return value.length;
  if (typeof value !== "object" || value === null || depth === 0) return 0;
  if (value instanceof Uint8Array) return value.length;
  if (!Array.isArray(value) && value.constructor !== Object) return 0;
  let bytes = 0;
  for (const part of Object.values(value)) bytes += roughBytes(part, depth - 1);
  return bytes;
}
