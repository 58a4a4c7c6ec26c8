import { failedCheck, passedCheck } from "../../api/checks.js";
import { RigError } from "../../api/errors.js";
import type { Check } from "../../api/gen/rigmesh/v1/hosts.js";
import { fetchCertificate, findHost } from "./dial.js";
import { fingerprintOf } from "./identity.js";
import type { Mesh } from "./mesh.js";
import { pairingKeyFrom } from "./pairing-key.js";
import { urlsOf } from "./registry.js";
import { lost } from "./wire.js";

const WAIT_MS = 3000;

/** Tests the way to a linked host from the outside in: address, key, link, token, backlog. */
export async function diagnose(mesh: Mesh, host: string, token: string | undefined): Promise<Check[]> {
  const link = mesh.link(host);
  const { id, url, certificate } = link.peer;
  const checks: Check[] = [];
  const check = async (name: string, test: () => Promise<string>, severity: "fail" | "warn"): Promise<boolean> => {
    const result = await test().then(
      (message) => passedCheck(name, message),
      (error) => failedCheck(name, RigError.from(error), severity),
    );
    checks.push(result);
    return result.status === "ok";
  };

  link.redial();
  const up = await link.reach(WAIT_MS);
  const { via } = link.path;
  const urls = urlsOf(link.peer);
  const address = async (): Promise<string> => {
    if (!url && via) throw lost(`This host has no address for ${id}, and ${id} has not reached this one.`);
    if (!url) return `${id} cannot be dialed from here; it dials this host.`;
    if (urls.length > 1)
      return `${(await findHost(urls, fingerprintOf(certificate))).url} answers with the pinned key.`;
    if (fingerprintOf(await fetchCertificate(url)) === fingerprintOf(certificate))
      return `${url} answers with the pinned key.`;
    throw new RigError(
      "host_key_changed",
      `${url} answers with another key than that of ${id}.`,
      `If ${id} has moved, run \`rig host add\` with its new address. If it was set up anew, run \`rig host rm ${id}\` first.`,
    );
  };
  const dialable = await check("address", address, up ? "warn" : "fail");
  checks.push(
    up
      ? passedCheck(
          "link",
          `The link is up${via ? ` via ${via}, which cannot read it` : ""}${link.rttMs === undefined ? "" : `, with a round trip of ${link.rttMs.toFixed(1)} ms`}.`,
        )
      : failedCheck(
          "link",
          link.problem ?? new RigError("host_unreachable", `${id} does not answer.`, "Check that its node is running."),
        ),
  );
  // Proving the token pairs, so it is not tried on a host that has dropped us: a check must change nothing.
  if (up && url && dialable && token !== undefined) {
    await check(
      "token",
      async () => {
        await mesh.membership.prove(url, await pairingKeyFrom(token), (server) =>
          mesh.registry.checkPinned(id, server.certificate),
        );
        return `${id} accepts the token.`;
      },
      "fail",
    );
  }
  const backlog = mesh.outbox.backlog(id);
  checks.push(
    backlog === 0 || up
      ? passedCheck("backlog", `${backlog} records are waiting for it.`)
      : failedCheck(
          "backlog",
          new RigError(
            "host_has_backlog",
            `${backlog} records are waiting for it.`,
            "They go when the link is up; `rig outbox` lists them.",
          ),
          "warn",
        ),
  );
  return checks;
}
