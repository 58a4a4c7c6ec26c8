import { SeatRpc } from "../../../api/services.js";
import { targetOf } from "../../../api/targets.js";
import { askAllHosts } from "../../core/hosts.js";
import { count, flag, host, type Tool, text, tool } from "../tool.js";

export const seatTools: Tool[] = [
  tool({
    name: "rig_whoami",
    description: "Your seat's name, the other seats of your rig, and how you relate to them.",
    effect: "reads",
    input: {},
    run: (_input, { client }) => client.call(SeatRpc.whoami, {}),
  }),
  tool({
    name: "rig_ps",
    description:
      "List a host's seats: whether each is running, busy or needs a person, and how much work waits for it.",
    effect: "reads",
    input: { rig: text("Only this rig's seats").optional(), host, all_hosts: flag("This host and every linked one") },
    run: async ({ rig, host, all_hosts }, { client }) => {
      const ask = async (host: string | undefined, rig?: string) => {
        const { seats } = await client.call(SeatRpc.listSeats, { rig }, { host });
        return seats.map(({ attachCommand: _forPeople, ...seat }) => seat);
      };
      if (!all_hosts) return ask(host, rig);
      // A rig need not be on every host, so none is asked for it by name.
      const { answers, missing } = await askAllHosts(client, (id) => ask(id));
      const seats = answers.flatMap(({ value }) => value).filter((seat) => rig === undefined || seat.rigName === rig);
      return [...seats, ...missing.map(({ host, error }) => ({ ...error.toJSON(), host }))];
    },
  }),
  tool({
    name: "rig_capture",
    description: "Read the last lines of a seat's terminal, without disturbing it.",
    effect: "reads",
    input: {
      seat: text("pod-member@rig or pod-member@rig@host"),
      lines: count("How many (default: 50)", 10_000),
      host,
    },
    run: ({ seat, lines, host }, { client }) => {
      const target = targetOf(seat, host);
      return client.call(SeatRpc.capture, { seat: target.seat, lines }, { target });
    },
  }),
];
