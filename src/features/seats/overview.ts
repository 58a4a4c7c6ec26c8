import { RigError } from "../../api/errors.js";
import type * as wire from "../../api/gen/rigmesh/v1/seats.js";
import { isoTime } from "../../api/rpc.js";
import { shellWords } from "../../base/shell.js";
import type { Pane } from "../../platform/tmux/pane.js";
import type { TmuxServer } from "../../platform/tmux/server.js";
import type { RosterSeat } from "../layouts/layout.js";
import type { SeatWork } from "./directory.js";
import { rosterSeat, teamOf } from "./part.js";
import type { Seat } from "./seat.js";
import type { Condition, SeatMonitor, SeatState } from "./seat-monitor.js";
import type { SeatRegistry } from "./seat-registry.js";
import type { RigRecord } from "./tables.js";

const DEFAULT_CAPTURE_LINES = 50;
/** A worker can hold thousands. */
const MOST_HELD_ITEMS = 100;

/** What the seat's alert says, with the next step. */
function attentionOf(state: SeatState | undefined, condition: Condition | undefined): string | undefined {
  if (condition?.state === "restarting") return undefined;
  if (state?.status === "exited") return `${state.seat} ${state.ending}. Run \`rig restart ${state.seat}\`.`;
  if (state?.activity !== "needs_input") return undefined;
  return `${state.seat} waits for an answer. See \`rig inbox\`, or run \`rig attach ${state.seat}\`.`;
}

function activityOf(state: SeatState | undefined, condition: Condition | undefined): wire.AgentActivity {
  if (!condition || state?.status !== "running") return { state: state?.activity ?? "unknown" };
  return { state: condition.state, until: isoTime(condition.until ?? null), detail: condition.detail };
}

function identityOf(rigName: string, { pod, member, name, runtime, host }: RosterSeat): wire.SeatIdentity {
  return { rigName, logicalId: `${pod}.${member}`, podId: pod, memberId: member, sessionName: name, runtime, host };
}

/** What the seats of this host are doing. It changes nothing. */
export class Overview {
  constructor(
    private readonly host: string,
    private readonly registry: SeatRegistry,
    private readonly monitor: SeatMonitor,
    private readonly tmux: TmuxServer,
  ) {}

  async rigs(only?: string): Promise<wire.RigSummary[]> {
    const records = await this.records(only);
    return Promise.all(
      records.map(async ({ name, plan }) => {
        const seats = await this.observe(name);
        return {
          name,
          status: this.rigStatus(name),
          nodeCount: seats.length,
          runningCount: seats.filter(({ seat }) => seat.status === "running").length,
          attentionCount: seats.filter(({ attention }) => attention).length,
          host: this.host,
          hosts: [this.host],
          file: plan.file,
        };
      }),
    );
  }

  /** Without `work`, no seat shows any items. */
  async seats(only: string | undefined, work?: SeatWork): Promise<wire.SeatSummary[]> {
    const observed = await this.observeAll(only);
    const claims = await work?.claims(observed.map(({ seat }) => seat.plan));
    return observed.map(({ seat, activity, since, attention }) => ({
      rigName: seat.plan.rig,
      logicalId: seat.plan.logicalId,
      canonicalSessionName: seat.plan.name,
      runtime: seat.plan.runtime,
      sessionStatus: seat.status,
      agentActivity: activity,
      stateSince: isoTime(since ?? null),
      heldItems: claims?.(seat.plan.name).slice(0, MOST_HELD_ITEMS) ?? [],
      pendingWorkCount: work?.pendingFor(seat.plan.name) ?? 0,
      host: this.host,
      attention,
      attachCommand: seat.pane?.gone === false ? this.attachCommand(seat) : undefined,
      pid: seat.pane?.alive ? seat.pane.row.pid : undefined,
    }));
  }

  rigStatus(rig: string): "running" | "partial" | "stopped" {
    const running = this.registry.seatsOf(rig).map((seat) => seat.status === "running");
    // A rig of schedules and triggers alone has no seat to tell by.
    if (running.length === 0 && this.registry.rig(rig)?.up) return "running";
    if (!running.includes(true)) return "stopped";
    return running.includes(false) ? "partial" : "running";
  }

  async whoami(name: string, work: SeatWork): Promise<wire.WhoamiResponse> {
    const self = this.registry.seat(name)?.plan;
    if (!self) {
      const hint = "Run it inside a seat, or set OPENRIG_SESSION_NAME to one. For this host's id, use `rig host id`.";
      throw new RigError("not_in_a_seat", `You are ${name}, which is not a seat of this host.`, hint);
    }
    const { plan } = this.registry.requireRig(self.rig);
    const { edges } = plan;
    const seats = teamOf(plan, this.registry.layouts.get(self.rig), this.host).map((seat) =>
      identityOf(self.rig, seat),
    );
    const identity = identityOf(self.rig, rosterSeat(self, this.host));
    const members = (id: string): wire.SeatIdentity[] => seats.filter((seat) => seat.logicalId === id);
    const outgoing = edges
      .filter((edge) => edge.from === self.logicalId)
      .flatMap(({ kind, to }) => members(to).map((peer) => ({ kind, from: identity, to: peer })));
    const incoming = edges
      .filter((edge) => edge.to === self.logicalId)
      .flatMap(({ kind, from }) => members(from).map((peer) => ({ kind, from: peer, to: identity })));
    return {
      identity,
      peers: seats.filter((seat) => seat.sessionName !== name),
      edges: { outgoing, incoming },
      heldItems: (await work.claims([self]))(name).slice(0, MOST_HELD_ITEMS),
    };
  }

  async capture(name: string, lines = DEFAULT_CAPTURE_LINES): Promise<wire.CaptureResponse> {
    const seat = this.registry.requireSeat(name);
    const content = await this.paneOf(seat)
      .capture(lines)
      .catch(async (error) => {
        // If the pane went just now, that is the thing to say.
        await this.registry.refresh();
        this.paneOf(seat);
        throw error;
      });
    return { sessionName: name, host: this.host, content };
  }

  async attach(target: string): Promise<wire.AttachResponse> {
    await this.registry.refresh(target.split("@").at(-1));
    const inRig = target.includes("@") ? [] : this.registry.seatsOf(target);
    const seat = inRig.find(({ status }) => status === "running") ?? inRig[0] ?? this.registry.requireSeat(target);
    const { name } = this.paneOf(seat).row;
    return { sessionName: name, argv: this.tmux.attachArgv(name) };
  }

  attachCommand(seat: Seat): string {
    return shellWords(this.tmux.attachArgv(seat.plan.name));
  }

  private paneOf({ pane, plan, status, unreachable }: Seat): Pane {
    if (unreachable) throw unreachable;
    if (pane && !pane.gone) return pane;
    const command = status === "stopped" ? `rig up ${plan.rig}` : `rig restart ${plan.name}`;
    throw new RigError("seat_not_running", `${plan.name} is not running.`, `Start it with \`${command}\`.`);
  }

  private async records(only: string | undefined): Promise<RigRecord[]> {
    await this.registry.refreshIfResponsive(only);
    return only === undefined ? this.registry.allRigs() : [this.registry.requireRig(only)];
  }

  private async observe(rig: string): Promise<Observation[]> {
    await this.monitor.catchUp(this.registry.seatsOf(rig).map(({ plan }) => plan.name));
    return this.registry.seatsOf(rig).map((seat) => {
      const state = this.monitor.stateOf(seat.plan.name);
      const condition = this.monitor.conditionOf(seat.plan.name);
      const attention = attentionOf(state, condition) ?? this.monitor.troubleOf(seat.plan.name);
      const { since } = condition ?? state ?? {};
      return { seat, activity: activityOf(state, condition), since, attention };
    });
  }

  private async observeAll(only: string | undefined): Promise<Observation[]> {
    return (await Promise.all((await this.records(only)).map(({ name }) => this.observe(name)))).flat();
  }
}

interface Observation {
  seat: Seat;
  activity: wire.AgentActivity;
  since: number | undefined;
  attention: string | undefined;
}
