import { type NetworkInterfaceInfo, networkInterfaces } from "node:os";
import { LIMITS } from "../../api/limits.js";
import { isLoopback, urlOf } from "../../base/addresses.js";

export interface Bind {
  readonly host: string;
  readonly port: number;
  /** Peers are served on every interface, although `host` is loopback. */
  readonly openToPeers?: true | undefined;
}

const LINK_LOCAL = /^(169\.254\.|fe[89ab])/i;
/** A machine with containers has many of these, and other machines reach none of them. */
const BRIDGE = /^(docker|br-|veth|virbr|cni|podman)/;

export function isLoopbackOnly({ host, openToPeers }: Bind): boolean {
  return isLoopback(host) && !openToPeers;
}

/** The addresses at which another machine may reach this one, the likeliest first. */
export function interfaceAddresses(interfaces: NodeJS.Dict<NetworkInterfaceInfo[]> = networkInterfaces()): string[] {
  return Object.entries(interfaces)
    .sort(([a], [b]) => Number(BRIDGE.test(a)) - Number(BRIDGE.test(b)))
    .flatMap(([, addresses = []]) => addresses)
    .flatMap(({ address, internal }) => (internal || LINK_LOCAL.test(address) ? [] : address));
}

/** Where other machines may dial this node. */
export function ownUrls(bind: Bind): string[] {
  if (isLoopbackOnly(bind)) return [];
  const everywhere = isLoopback(bind.host) || ["0.0.0.0", "::"].includes(bind.host);
  return (everywhere ? interfaceAddresses() : [bind.host])
    .filter((address) => bind.host !== "0.0.0.0" || !address.includes(":"))
    .slice(0, LIMITS.addressesPerHost)
    .map((address) => urlOf(address, bind.port));
}

/** Where to dial a caller back, from where it called and where it says that it listens. */
export function observedUrl(
  own: Bind,
  remoteAddress: string,
  caller: { port: number; loopbackOnly: boolean },
): string | null {
  // Through a tunnel, the address that we see is our own.
  const unknown = isLoopback(remoteAddress) ? caller.port === own.port : caller.loopbackOnly;
  return unknown ? null : urlOf(remoteAddress, caller.port);
}
