import { useEffect, useState } from "preact/hooks";
import { splitTriple } from "../../../api/names.js";
import { type Params, splitParams, withParams } from "../protocol.js";
import type { Host } from "./mesh.js";

export interface Route {
  name: string;
  params: Params;
}

export interface PageProps {
  /** This host first. */
  hosts: Host[];
  route: Route;
}

export function href(page: string, params?: Params): string {
  return `#/${withParams(page, params)}`;
}

export function seatHref(triple: string): string {
  return href("seat", splitTriple(triple));
}

/** Changes the route without a step in the browser's history. */
export function replaceRoute(address: string): void {
  history.replaceState(null, "", address);
  dispatchEvent(new HashChangeEvent("hashchange"));
}

let drawn = "";

/** The address of the page that is drawn, which follows the browser's a moment later. */
export function drawnAddress(): string {
  return drawn;
}

export function useRoute(): Route {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const changed = (): void => setHash(location.hash);
    addEventListener("hashchange", changed);
    changed();
    return () => removeEventListener("hashchange", changed);
  }, []);
  drawn = hash;
  return splitParams(hash.slice("#/".length));
}
