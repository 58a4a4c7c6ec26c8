import { RigError } from "../../api/errors.js";
import { fetchCertificate } from "../../features/hosts/dial.js";
import { fingerprintOf } from "../../features/hosts/identity.js";
import { type Credential, credentialFrom } from "../../features/hosts/pairing-key.js";
import type { Parts } from "../parts.js";
import { readSecret } from "../secret-file.js";
import { type DeclaredPeer, saveSettings } from "../settings.js";
import type { Declaration } from "./declarations.js";

const OWN_TOKEN = "OPENRIG_AUTH_BEARER_TOKEN";

export function declaredPeers({ home, mesh, self, settings }: Parts): Declaration[] {
  /** By host id, because the registry has forgotten a host by the time that we hear of its removal. */
  const urls = new Map<string, string>();
  // A restart must not quietly bring back a host that the operator has removed.
  mesh.membership.onRemove.push(async (tx, id) => {
    const url = urls.get(id);
    if (url === undefined) return;
    tx.afterCommit(() => {
      settings.removedPeers = [...new Set([...(settings.removedPeers ?? []), url])];
      saveSettings(home, { ...settings, selfHostId: self.id });
    });
  });

  const credentials = async ({
    url,
    tokenFile = settings.tokenFile,
  }: DeclaredPeer): Promise<Credential & { tokenPointer: string }> => {
    if (tokenFile) return { ...(await credentialFrom(readSecret(tokenFile))), tokenPointer: `file:${tokenFile}` };
    if (settings.pairingKey)
      return { key: settings.pairingKey, weak: settings.weakToken === true, tokenPointer: `env:${OWN_TOKEN}` };
    throw new RigError(
      "invalid_argument",
      "There is no token to pair with.",
      `Start the node with ${OWN_TOKEN} set, or declare the peer as ${url}=TOKEN_FILE.`,
    );
  };

  const link = async (peer: DeclaredPeer): Promise<void> => {
    const { url } = peer;
    // An address that we only observed would be replaced when the peer next pairs from another.
    const known = mesh.registry.all().find((linked) => linked.url === url && linked.tokenPointer !== null);
    if (known) return void urls.set(known.id, url);
    if (settings.removedPeers?.includes(url)) return;
    // Every host of a mesh may be given the same list. Finding itself in it needs no token.
    if (fingerprintOf(await fetchCertificate(url)) === fingerprintOf(self.certificate)) return;
    const added = await mesh.membership.add({ url, id: undefined, ...(await credentials(peer)) });
    urls.set(added.link.peer.id, url);
  };

  return (settings.peers ?? []).map((peer) => ({ name: `the peer ${peer.url}`, fulfil: () => link(peer) }));
}
