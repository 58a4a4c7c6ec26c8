import { setFlagsFromString } from "node:v8";

/**
 * Left alone, V8 lets the heap grow fourfold between collections. Its optimizing compiler would make the embedded
 * database a fifth faster, and keep 100 MB for it.
 */
export function tuneV8(): void {
  setFlagsFromString("--heap-growing-percent=50");
  setFlagsFromString("--liftoff-only");
}
