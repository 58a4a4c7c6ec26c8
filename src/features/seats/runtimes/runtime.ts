import type { Environment } from "../../../api/environment.js";
import type { Pane } from "../../../platform/tmux/pane.js";
import type { RosterSeat } from "../../layouts/layout.js";
import type { Delivery, DeliveryOutcome } from "../directory.js";
import type { Occasion, RigPlan, SeatPlan } from "../spec/plan.js";
import type { Prompt } from "./prompt.js";
import type { AgentControl } from "./signals.js";

export type Activity = "running" | "idle" | "needs_input" | "unknown";

export interface LaunchRequest {
  home: string;
  hostId: string;
  rig: RigPlan;
  /** The rig's seats on all hosts. */
  team: RosterSeat[];
  seat: SeatPlan;
  /** The seat's whole environment. */
  env: Environment;
  /** `restore` asks for the seat's last conversation, where the runtime keeps one. */
  occasion: Occasion;
  /** Gives a conversation to go on with in its place. It is called once the last launch has ended. */
  adopt?: () => Promise<{ id: string; file: string }>;
}

export interface Launch {
  argv: string[];
  env: Environment;
  /** An earlier conversation really goes on. */
  resumed: boolean;
  /** Why it does not, where one could have been expected to. */
  note?: string;
  /** Called if the program fails to start, so that the next launch can go on from the one before this. */
  undo?(): void;
  /** It is a shell, whose start-up files must take it to be inside tmux already. */
  insideTmux?: boolean;
}

/** The way into one running program. It is made after a launch, and again when a restarted node finds the pane. */
export interface Channel {
  /** Settles when `rig up` may report the seat, or its program has ended. */
  readonly started: Promise<void>;
  /** Only agents and stubs have it. */
  readonly control?: AgentControl;
  state(): Promise<Activity>;
  /** What the program asks, while `state` is `needs_input`. Without it, the question at the cursor is used. */
  prompt?(): Promise<Prompt | undefined>;
  /** Calls `listener` when `state` or the signals may have changed with no output to show it. A prompt's coming or going is `urgent`. */
  onStateChange?(listener: (urgent?: boolean) => void): void;
  /** Called only while the pane lives, one at a time. After `held`, the channel owes a call of `changed`. */
  deliver(delivery: Delivery): Promise<DeliveryOutcome>;
  /** The key of the last delivery that went in, or "". Asked of dead panes too. */
  receipt(): Promise<string>;
  /** The node is stopping: a `deliver` that waits for a receipt must reject, and leave it to the next node. */
  abandon?(): void;
  close(): void;
}

export interface ChannelContext {
  home: string;
  /** To be called when a person gives the program a prompt. */
  prompted(): void;
}

/** One kind of seat. To add one, write this and list it in `registry.ts`. */
export interface Runtime {
  /** The file in the seat's folder that takes its guidance as managed blocks, if the runtime gets it that way. */
  guidanceFile?: string;
  /** Its program's state changes only with output, or with a call of the listener given to `onStateChange`. */
  printsChanges?: boolean;
  /** Why the seat takes only raw text, and what to do instead. */
  refusal?(seat: SeatPlan): { message: string; hint: string } | undefined;
  /** Throws what would make `launch` fail. It runs for every seat before any is started, and changes nothing. */
  check(request: LaunchRequest): void;
  launch(request: LaunchRequest): Promise<Launch>;
  connect(pane: Pane, seat: SeatPlan, changed: () => void, context: ChannelContext): Channel;
  /** Whether the delivery `key` went in, if the runtime has a record of it that outlasts the pane. */
  wasDelivered?(home: string, seat: SeatPlan, key: string): "yes" | "no" | undefined;
  /** Removes what it kept in the home for the next launch of `seat`, which no longer exists. */
  forget?(home: string, seat: string): void;
}
