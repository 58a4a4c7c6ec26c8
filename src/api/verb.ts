// How a verb is declared. docs/contributing.md has a worked example.
import type { CallOptions, NodeClient } from "./client/node-client.js";
import type { RigError } from "./errors.js";
import { checkField, type Fields, type Omitted } from "./fields.js";
import type { Printer } from "./printer.js";
import type { Method } from "./rpc.js";
import { targetOf } from "./targets.js";

/** Who may make a call from another host: nobody, a peer after `rig host allow ID manage`, or any peer. */
export type Access = "local" | "manage" | "peer";

/** What a caller passes for these fields. */
export type Given<F extends Fields> = {
  [K in keyof F as F[K] extends { required: true } ? K : never]: Exclude<F[K]["given"], undefined>;
} & { [K in keyof F as F[K] extends { required: true } ? never : K]?: F[K]["given"] };

/** The same once it is checked, with its defaults. */
export type Input<F extends Fields> = {
  [K in keyof F]: F[K] extends { required: true } | { default: unknown }
    ? NonNullable<ReturnType<F[K]["parse"]>>
    : ReturnType<F[K]["parse"]>;
};

export interface Context<Init, Response> {
  /** Makes the verb's own RPC, with `options`. */
  call(request: Init, more?: CallOptions): Promise<Response>;
  /** For other RPCs and other verbs. */
  client: NodeClient;
  /** Where the verb runs, as whom, and the caller's signal. */
  options: CallOptions;
}

export interface ToolSpec<Result> {
  /** What follows `rig_`. The default is the verb's path, as `queue_show`. */
  name?: string;
  description: string;
  /** For a tool that only some seats have a use for. */
  isOffered?(client: NodeClient): Promise<boolean>;
  /** What the agent gets. The default is the whole result. */
  answer?(result: Result): unknown;
}

/**
 * With `text`, the whole command is derived. With only `examples`, its flags are, and a module in clients/cli gives it
 * an action with `onCommand`. With neither, that module writes all of it.
 */
export interface CommandSpec<Values, Result> {
  /** What follows `rig`. The default is the verb's path, as `queue show`. */
  words?: string;
  alias?: string;
  examples?: string[];
  /** Shown on a terminal if it takes over a second. */
  progress?: string;
  /** For verbs that programs read far more often than people do: a pipe gets JSON without asking. */
  jsonInPipe?: boolean;
  text?(result: Result, print: Printer, input: Values): string;
  /** What `--json` prints. The default is the result, or a listing's entries. */
  json?(result: Result): unknown;
  /** Remarks for stderr. */
  notes?(result: Result, input: Values): string[];
  /** For a result that the command reports as a failure. */
  failure?(result: Result, input: Values): RigError | undefined;
}

interface Declaration<F extends Fields, Args, Result> {
  /** Verbs that share an RPC have the same. */
  access: Access;
  /**
   * `reads` changes nothing, and needs no page action. `runs` starts or ends programs, or changes who is trusted, so an
   * agent must ask before it calls such a tool.
   */
  effect: "reads" | "writes" | "runs";
  /** For the command's help. Lists cut it at a `;`. */
  summary: string;
  input: F;
  /** The inputs that the command and the library method take by position. */
  args?: Args;
  /** Fields of the request that no verb sets, each with the reason. */
  unused?: Record<string, Omitted>;
  timeoutMs?: number;
  tool: ToolSpec<Result> | Omitted;
  command: CommandSpec<Input<F>, Result> | Omitted;
  /** For a result that the page shows as a refusal. */
  pageFailure?(result: Result): RigError | undefined;
}

/** A declaration as the surfaces see it. */
export interface Verb<F extends Fields = Fields, Args = readonly string[], Result = unknown>
  extends Declaration<F, Args, Result> {
  /** It is repeated through an outage if its `idempotency_level` allows that. */
  rpc: Method;
  /** `true` lets the page do it. */
  page?: true | Omitted;
  library?: Omitted;
  /** Checks the input and runs the verb. It makes its first call before it yields, so calls keep their order. */
  perform(client: NodeClient, given: Given<F>, options?: CallOptions): Promise<Result>;
}

/** Lets the types of the page and the library leave out what they lack. Neither field is ever set. */
export interface Surfaces<Page, Library> {
  onPage?: Page extends Omitted ? false : true;
  inLibrary?: Library extends Omitted ? false : true;
}

export function verb<
  Request,
  Response,
  Init,
  F extends Fields,
  const Args extends ReadonlyArray<keyof F & string> = [],
  Result = unknown,
  Page extends true | Omitted = Omitted,
  Library extends Omitted | undefined = undefined,
>(
  declaration: Declaration<F, Args, NoInfer<Result>> & {
    rpc: Method<Request, Response, Init>;
    /** At its plainest, `(input, { call }) => call(input)`. Write it above `tool` and `command`, which take its type. */
    run(input: Input<F>, context: Context<Init, Response>): Promise<Result>;
    page?: Page;
    library?: Library;
  },
): Verb<F, Args, Result> & Surfaces<Page, Library>;
export function verb(
  declaration: Omit<Verb, "perform" | "rpc"> & {
    rpc: Method<unknown, unknown, unknown>;
    run(input: Record<string, unknown>, context: Context<unknown, unknown>): Promise<unknown>;
  },
): Verb {
  const { rpc, timeoutMs, run } = declaration;
  const fields = Object.entries(declaration.input);

  async function perform(client: NodeClient, given: Record<string, unknown>, more?: CallOptions): Promise<unknown> {
    const input: Record<string, unknown> = {};
    const options: CallOptions = { timeoutMs, ...more };
    for (const [name, field] of fields) {
      const value = checkField(name, field, given[name]);
      input[name] = value;
      if (typeof value !== "string" || !field.routes) continue;
      if (field.routes !== "target") options[field.routes] = value;
      else {
        options.target = targetOf(value, typeof given.host === "string" ? given.host : options.host);
        input[name] = options.target.seat;
      }
    }
    if (options.target) options.host = undefined;
    const call = (request: unknown, more?: CallOptions): Promise<unknown> =>
      client.call(rpc, request, more ? { ...options, ...more } : options);
    return run(input, { call, client, options });
  }
  return { perform, ...declaration };
}

/** Verbs by name, and groups of them. A verb's path in it names its method, its tool, its command and its action. */
export interface VerbTree {
  [name: string]: Verb | VerbTree;
}

export function isVerb(node: Verb | VerbTree): node is Verb {
  return typeof node.perform === "function";
}

const groupSummaries = new WeakMap<VerbTree, string>();

/** Verbs under one first word. `summary` is for the help. */
export function group<Verbs extends VerbTree>(summary: string, verbs: Verbs): Verbs {
  groupSummaries.set(verbs, summary);
  return verbs;
}

export interface Declared {
  path: string[];
  verb: Verb;
  /** The summary of its group. */
  groupSummary: string | undefined;
}

export function verbsIn(tree: VerbTree, above: string[] = []): Declared[] {
  return Object.entries(tree).flatMap(([name, node]) =>
    isVerb(node)
      ? { path: [...above, name], verb: node, groupSummary: groupSummaries.get(tree) }
      : verbsIn(node, [...above, name]),
  );
}
