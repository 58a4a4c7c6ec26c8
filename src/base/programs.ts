import { join } from "node:path";

/** This file and every bundle lie two folders below the package's root. */
export function packagePath(...parts: string[]): string {
  return join(import.meta.dirname, "..", "..", ...parts);
}

/** The bundle that the build makes of `src/**\/<name>.main.ts`. */
export function programPath(name: string): string {
  return packagePath("dist", "bin", `${name}.cjs`);
}
