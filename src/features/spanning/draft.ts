import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { RigError } from "../../api/errors.js";
import { Layout, nextVersion, type StoredLayout } from "../layouts/layout.js";
import { signed } from "../layouts/signature.js";
import type { Dependencies } from "./dependencies.js";
import { type Pack, type SealedPack, VALUE_FILES } from "./pack.js";
import type { Placement } from "./placement.js";
import { inspect } from "./repositories.js";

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

/** Gives warnings about the repositories that would travel. A file of secrets that is committed would go with them. */
export async function checkRepositories({ repositories, folders }: Pack, allowSecrets: boolean): Promise<string[]> {
  const warnings: string[] = [];
  for (const [index, repository] of repositories.entries()) {
    const prefixes = Object.values(folders).flatMap((each) => (each.repository === index ? each.prefix : []));
    const paths = [...new Set(["", ...prefixes])].flatMap((prefix) => VALUE_FILES.map((name) => join(prefix, name)));
    const found = await inspect(repository, paths);
    warnings.push(...found.warnings);
    if (found.secrets.length === 0) continue;
    const message = `${found.secrets.join(" and ")} is committed in ${repository.top}, so it would go to other hosts with the clone.`;
    if (!allowSecrets)
      throw new RigError(
        "confirmation_required",
        message,
        "Take it out of the repository and its history. If it holds no secret, add --yes.",
      );
    warnings.push(message);
  }
  return warnings;
}
