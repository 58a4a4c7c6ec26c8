import type { LinkedHost } from "../../api/gen/rigmesh/v1/hosts.js";
import { isoTime } from "../../api/rpc.js";
import { HostRpc } from "../../api/services.js";
import { type Route, route } from "../../platform/grpc/route.js";
import { diagnose } from "./diagnose.js";
import type { Identity } from "./identity.js";
import { acceptIntroduction } from "./introductions.js";
import type { Invites } from "./invites.js";
import { joinHost } from "./join.js";
import type { Link } from "./link.js";
import type { Mesh } from "./mesh.js";
import { type Bind, ownUrls } from "./own-addresses.js";
import { credentialFrom } from "./pairing-key.js";

export function hostRoutes(
  { mesh, self, settings }: { mesh: Mesh; self: Identity; settings: Bind },
  invites: Invites,
): Route[] {
  const describe = ({ peer, state, lastSeenAt, rttMs, problem, path }: Link): LinkedHost => ({
    id: peer.id,
    url: path.url ?? peer.url ?? undefined,
    via: path.via,
    status: state === "up" ? "up" : "down",
    lastSeen: isoTime(lastSeenAt),
    rttMs: rttMs && Math.round(rttMs * 100) / 100,
    backlog: mesh.outbox.backlog(peer.id),
    aliases: peer.aliases,
    manage: peer.manage,
    bearer: peer.tokenPointer ?? undefined,
    introducedBy: peer.introducedBy ?? undefined,
    problem: problem?.message,
  });

  return [
    route(HostRpc.createInvite, (request) => invites.create(request)),
    route(HostRpc.join, async (request) => {
      const { link, ...outcome } = await joinHost(mesh, settings, request);
      return { host: describe(link), ...outcome };
    }),
    route(HostRpc.add, async (request) => {
      const { link, alreadyLinked } = await mesh.membership.add({
        ...request,
        ...(await credentialFrom(request.token)),
      });
      return { host: describe(link), alreadyLinked };
    }),
    route(HostRpc.list, async ({ waitMs }) => {
      await Promise.all(mesh.links().map((link) => link.reach(waitMs)));
      return { selfHostId: self.id, hosts: mesh.links().map(describe) };
    }),
    route(HostRpc.remove, ({ id, force }) => mesh.membership.remove(id, force)),
    route(HostRpc.allow, async ({ id, manage }) => {
      await mesh.membership.allow(id, manage);
      return describe(mesh.link(id));
    }),
    route(HostRpc.diagnose, async ({ id, token }) => ({ checks: await diagnose(mesh, id, token) })),
    route(HostRpc.introduce, async (request, { peer }) => {
      await acceptIntroduction(mesh, peer?.id ?? self.id, request);
      return {};
    }),
    route(HostRpc.addresses, () => ({ urls: ownUrls(settings) })),
    route(HostRpc.ping, () => ({})),
  ];
}
