import { delimiter } from "node:path";
import { SEAT_OWN_VARIABLES, withoutCallerContext } from "../../api/caller-environment.js";
import {
  type Environment,
  NODE_SECRETS,
  SEAT_NAME_VARIABLE,
  SEAT_TOKEN_VARIABLE,
  withoutVariables,
} from "../../api/environment.js";
import { binFolder, libexecFolder } from "../../platform/process/home-commands.js";
import { sshAgentLink } from "../../platform/process/ssh-agent.js";
import { withUtf8Locale } from "../../platform/tmux/locale.js";
import type { SeatPlan } from "./spec/plan.js";

export interface SeatIdentity {
  home: string;
  token: string;
}

export function seatEnvironment(caller: NodeJS.ProcessEnv, seat: SeatPlan, { home, token }: SeatIdentity): Environment {
  const inherited = withoutVariables(withoutCallerContext(caller), NODE_SECRETS);
  // A caller that has no agent, or has withheld it, gives the seat none.
  if (inherited.SSH_AUTH_SOCK) inherited.SSH_AUTH_SOCK = sshAgentLink(home);
  const env = { ...withUtf8Locale(inherited), ...seat.env };
  return {
    ...env,
    PWD: seat.cwd,
    PATH: [binFolder(home), env.PATH ?? "/usr/local/bin:/usr/bin:/bin", libexecFolder(home)].join(delimiter),
    OPENRIG_HOME: home,
    [SEAT_NAME_VARIABLE]: seat.name,
    [SEAT_TOKEN_VARIABLE]: token,
    [SEAT_OWN_VARIABLES]: Object.keys(seat.env).join(" "),
  };
}
