import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { LinkedHost } from "../../../api/gen/rigmesh/v1/hosts.js";
import type { Views } from "../protocol.js";
import { useLost, useView, useViews } from "./live.js";

/** A host as every page sees it. For one that is down, the views are the last known. */
export interface Host {
  id: string;
  /** Its alias if it has one, else its id. */
  name: string;
  /** Unset for the host that serves the page. */
  link: LinkedHost | undefined;
  /** Nothing is heard from it, so whatever is shown of it is the last known. */
  down: boolean;
  /** That is only because our own node, or `rig ui`, has stopped. */
  unknown: boolean;
  problem: string | undefined;
  map: Views["map"] | undefined;
  counts: Views["counts"] | undefined;
  inbox: Views["inbox"] | undefined;
}

export const Hosts = createContext<Host[]>([]);

/** This host first; none until the node has answered. */
export function useHosts(): Host[] {
  const { value, error } = useView("hosts");
  const lost = useLost() !== undefined;
  const ids = value ? [value.selfHostId, ...value.hosts.map(({ id }) => id)] : [];
  const each = ids.map((host) => ({ host }));
  const [maps, counts, inboxes] = [useViews("map", each), useViews("counts", each), useViews("inbox", each)];
  return ids.map((id, index) => {
    const link = value?.hosts[index - 1];
    const failure = error ?? maps[index]?.error;
    return {
      id,
      name: link?.aliases[0] ?? id,
      link,
      down: lost || link?.status === "down" || failure !== undefined,
      unknown: lost || (link !== undefined && (error ?? maps[0]?.error) !== undefined),
      problem: error?.message ?? link?.problem ?? failure?.message,
      map: maps[index]?.value,
      counts: counts[index]?.value,
      inbox: inboxes[index]?.value,
    };
  });
}

export function useHost(id: string | undefined): Host | undefined {
  return useContext(Hosts).find((host) => host.id === id);
}

export function seatsOf({ map }: Host): Views["map"]["rigs"][number]["seats"] {
  return map?.rigs.flatMap(({ seats }) => seats) ?? [];
}

export function openItems(hosts: Host[], state: string): number {
  return hosts.reduce((sum, { counts }) => sum + (counts?.byState[state] ?? 0), 0);
}
