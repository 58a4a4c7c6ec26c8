import type { Instruments, Reading } from "../../platform/metrics/instruments.js";
import type { Link } from "./link.js";
import type { Mesh } from "./mesh.js";

export function meshMetrics(make: Instruments, { mesh }: { mesh: Mesh }): void {
  const byPeer = (name: `rig_${string}`, help: string, read: (link: Link) => number | undefined): void =>
    make.gauge({ name, help, label: "peer" }, () =>
      mesh.links().flatMap((link): Reading[] => {
        const value = read(link);
        return value === undefined ? [] : [[link.peer.id, value]];
      }),
    );

  byPeer("rig_link_up", "Whether the link to a peer is up.", ({ state }) => Number(state === "up"));
  byPeer("rig_link_relayed", "Whether that link goes through a relay.", ({ path }) => Number(path.via !== undefined));
  byPeer("rig_relay_connections", "Connections that this host relays at a peer's request.", ({ peer }) =>
    mesh.relay.carriedFor(peer.id),
  );
  byPeer("rig_link_round_trip_seconds", "The last heartbeat's round trip.", ({ rttMs }) => rttMs && rttMs / 1000);
  byPeer("rig_link_backlog_records", "Records that a peer has not acknowledged.", ({ peer }) =>
    mesh.outbox.backlog(peer.id),
  );
}
