import { BODY, commandRow, type Section, upMany, withHosts } from "./measure.js";

const SEAT = "dev-s0@bench";

export const section: Section = (database) =>
  withHosts(2, database, async function* ([a, b]) {
    await Promise.all([upMany(a, "bench", 1), upMany(b, "bench", 1)]);
    const row = (name: string, args: string[], times: number) => commandRow(a, name, args, { times, seat: SEAT });
    yield await row("rig send to another host, until delivered", ["send", SEAT, BODY, "--host", b.id, "--verify"], 3);
    yield await row("rig ps", ["ps"], 4.5);
    yield await row("rig whoami", ["whoami"], 4.5);
    yield await row("rig queue create", ["queue", "create", "--destination", SEAT, "--body", BODY], 4.5);
    yield await row("rig queue list", ["queue", "list"], 4.5);
    yield await row("rig --help", ["--help"], 2);
    yield await row("rig --version", ["--version"], 2);
  });
