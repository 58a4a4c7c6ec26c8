import type { TerminalRequest } from "../../api/gen/rigmesh/v1/terminals.js";
import type { Address } from "../../api/names.js";
import { SeatRpc } from "../../api/services.js";
import { targetOf } from "../../api/targets.js";
import { type Route, route } from "../../platform/grpc/route.js";
import type { Mesh } from "../hosts/mesh.js";
import type { Seats } from "../seats/seats.js";
import { LocalTerminals } from "./local.js";
import { openRemote, serveRemote, TERMINAL_STREAM } from "./remote.js";
import type { Inputs, Screen } from "./terminal.js";

/** Terminals on the seats of this host and of linked ones, for viewers that cannot run a tmux client themselves. */
export class Terminals {
  readonly #local: LocalTerminals;

  constructor(
    private readonly mesh: Mesh,
    private readonly seats: Seats,
  ) {
    this.#local = new LocalTerminals(mesh.self.id, seats);
    mesh.streams.set(TERMINAL_STREAM, serveRemote(mesh.self.id, this.#local));
  }

  open(request: TerminalRequest, inputs: Inputs, signal: AbortSignal): Screen {
    const { seat: target, host } = this.#locate(request.target, request.host);
    const there = { ...request, target, host: undefined };
    return host === this.mesh.self.id
      ? this.#local.open(there, inputs, signal)
      : openRemote(this.mesh.link(host), there, inputs, signal);
  }

  routes(): Route[] {
    return [
      route(SeatRpc.attach, async ({ target, targetHost }) => {
        const { seat, host } = this.#locate(target, targetHost);
        if (host === this.mesh.self.id) return this.seats.overview.attach(seat);
        return { sessionName: seat, host, argv: ["rig", "attach", seat, "--host", host] };
      }),
    ];
  }

  /** The answer's `seat` is a rig's name if `target` is. */
  #locate(target: string, host?: string): Address {
    if (target.includes("@")) return this.mesh.locate(targetOf(target, host), "allowed");
    const { registry, layouts } = this.seats;
    const elsewhere = registry.seatsOf(target).length === 0 ? layouts.get(target)?.seats[0]?.host : undefined;
    return { seat: target, host: this.mesh.resolve(host ?? elsewhere ?? "local") };
  }
}
