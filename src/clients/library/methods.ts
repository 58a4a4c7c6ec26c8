import type { CallOptions, NodeClient } from "../../api/client/node-client.js";
import { isListing, type Listing } from "../../api/client/pages.js";
import type { Fields } from "../../api/fields.js";
import { type Given, isVerb, type Verb, type VerbTree } from "../../api/verb.js";
import { mapValues } from "../../base/collections.js";

/** What every method takes last. */
export type Options = Pick<CallOptions, "host" | "source" | "signal" | "onMissingHost">;

type Named<F extends Fields, Args extends readonly unknown[]> = Omit<Given<F>, Args[number] & string> &
  Pick<Options, "signal" | "onMissingHost">;

type Tail<Input> = object extends Input ? [input?: Input, options?: Options] : [input: Input, options?: Options];

type Positional<F extends Fields, Args, Rest extends unknown[]> = Args extends readonly [
  infer K extends keyof F,
  ...infer Later,
]
  ? F[K] extends { required: true }
    ? [Exclude<F[K]["given"], undefined>, ...Positional<F, Later, Rest>]
    : [F[K]["given"]?, ...Positional<F, Later, Rest>]
  : Rest;

/** A verb's `args` by position, and then its other inputs as one object. */
export type Method<V> =
  V extends Verb<infer F, infer Args extends readonly string[], infer Result>
    ? (
        ...args: Positional<F, Args, Tail<Named<F, Args>>>
      ) => Promise<Result extends Listing<infer Entry> ? Entry[] : Result>
    : never;

export type Methods<Tree> = {
  [K in keyof Tree as Tree[K] extends { perform: unknown; inLibrary?: false } ? never : K]: Tree[K] extends {
    perform: unknown;
  }
    ? Method<Tree[K]>
    : Methods<Tree[K]>;
};

function methodFor(verb: Verb, client: NodeClient): (...args: unknown[]) => Promise<unknown> {
  const { args: names = [] } = verb;
  // In `queue.list`, `source` is a filter, and the option of that name says who asks.
  const hasOwnSource = verb.input.source !== undefined;
  return async (...args) => {
    const given = Object.assign({}, Object(args[names.length]));
    for (const [index, name] of names.entries()) given[name] = args[index];
    const last: Options = Object(args[names.length + 1]);
    given.host ??= last.host;
    const result = await verb.perform(client, given, {
      source: last.source ?? (hasOwnSource ? undefined : given.source),
      signal: last.signal ?? given.signal,
      onMissingHost: last.onMissingHost ?? given.onMissingHost,
      // A verb that has no use for `host` must not quietly run here in its place.
      host: verb.input.host ? undefined : given.host,
    });
    return isListing(result) ? result.entries : result;
  };
}

/** A method for each verb, grouped as the verbs are. */
export function methodsFor<Tree extends VerbTree>(tree: Tree, client: NodeClient): Methods<Tree>;
export function methodsFor(tree: VerbTree, client: NodeClient): object {
  const offered = Object.entries(tree).filter(([, node]) => !(isVerb(node) && node.library));
  return mapValues(Object.fromEntries(offered), (node) =>
    isVerb(node) ? methodFor(node, client) : methodsFor(node, client),
  );
}
