import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { RigError } from "../../api/errors.js";
import { Layout, nextVersion, type StoredLayout } from "../layouts/layout.js";
import { signed } from "../layouts/signature.js";
import type { Dependencies } from "./dependencies.js";
import { type Pack, type SealedPack, VALUE_FILES } from "./pack.js";
import type { Placement } from "./placement.js";
import { entriesOf, whatStays } from "./repositories.js";

/** The layout that has this pack and these places, signed. Without an `intent` it keeps the one from `before`. */
export function draftLayout(
  { mesh, store }: Dependencies,
  before: StoredLayout | undefined,
  { pack, sha256 }: SealedPack,
  { home, seats }: Placement,
  intent?: { state: "up" | "down"; fresh: boolean },
): Layout {
  const now = store.clock.now();
  const version = Math.max(nextVersion(before?.roster, now), nextVersion(before?.intent, now));
  const { name, file } = pack.plan;
  const layout: StoredLayout = {
    ...(before ?? { name, id: randomUUID(), moves: [], guests: [] }),
    roster: { version, origin: mesh.self.id, file, home, seats, pack: sha256, signature: "" },
    intent: intent || !before ? { version, state: "up", fresh: false, ...intent } : before.intent,
  };
  return new Layout(signed(layout, mesh.self.privateKey));
}

/**
 * Gives warnings about the repositories that would travel. A file of secrets that is committed would go with them, so
 * that needs `--yes`, unless it went as it is with the `last` pack.
 */
export async function checkRepositories({ repositories, folders }: Pack, yes: boolean, last?: Pack): Promise<string[]> {
  const warnings: string[] = [];
  for (const [index, { top, commit }] of repositories.entries()) {
    const prefixes = Object.values(folders).flatMap((each) => (each.repository === index ? each.prefix : []));
    const paths = [...new Set(["", ...prefixes])].flatMap((prefix) => VALUE_FILES.map((name) => join(prefix, name)));
    const sent = last?.repositories.find((each) => each.top === top)?.commit;
    const [left, committed, known] = await Promise.all([
      whatStays(top, commit),
      entriesOf(top, commit, paths),
      sent ? entriesOf(top, sent, paths) : [],
    ]);
    warnings.push(...left);
    const secrets = committed
      .filter((entry) => !known.some((each) => each === entry))
      .map((entry) => entry.split("\t")[1]);
    if (secrets.length === 0) continue;
    const message = `${top} has ${secrets.join(" and ")} in its commits, which go to the rig's other hosts.`;
    const hint =
      "Take it out of the repository and its history. If it holds no secret, add --yes to `rig up` or `rig move`.";
    if (!yes) throw new RigError("confirmation_required", message, hint);
    warnings.push(message);
  }
  return warnings;
}
