import type { Layout } from "./layout.js";

/** Whom a client must also ask, and about which rigs, for a list to cover them whole. */
export function otherHostsOf(layouts: Layout[], self: string): { rigs: string[]; otherHosts: string[] } {
  const hosts = new Set(layouts.flatMap((layout) => layout.hosts));
  return { rigs: layouts.map(({ name }) => name), otherHosts: [...hosts].filter((host) => host !== self) };
}
