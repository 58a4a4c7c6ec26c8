import { field, isObject, type JsonObject } from "../../../base/json.js";
import { didYouMean } from "../../../base/nearest.js";
import type { DataFile } from "../../../platform/files/data-file.js";
import type { DataPath } from "../../../platform/files/schema.js";
import { isTemplate, type Reference, Template, templateFault } from "../../../platform/templates/liquid.js";
import type { Needs } from "../plan.js";
import { type RunEnvironment, SECRET_PREFIX } from "../run-environment.js";
import { propertiesOf } from "./shapes.js";

/** What the templates of one file may refer to. */
export interface Known {
  file: DataFile<unknown>;
  steps: ReadonlySet<string>;
  /** Undefined if the file declares no inputs, and so takes any. */
  inputs: JsonObject | undefined;
  runEnvironment: RunEnvironment;
  /** Reports that a variable or secret which is certainly needed has no value. */
  unset(at: DataPath, what: string, hint: string): void;
}

const ROOTS = ["state", "env", "config", "secrets"];

/** Checks the templates of one step, or of the outputs, and gathers what they need. */
export class References {
  /** Each step that is referred to, with the first place that does. */
  readonly steps = new Map<string, DataPath>();
  readonly variables = new Set<string>();
  readonly #configUses = new Map<string, Set<string>>();
  #anyStep = false;
  #inputs = false;

  /** A `conditional` step may never run, and so may refer to variables that are not set. */
  constructor(
    private readonly known: Known,
    private readonly config: JsonObject,
    private readonly conditional: boolean,
  ) {}

  get needs(): Needs {
    const steps = this.#anyStep ? "ancestors" : [...this.steps.keys()];
    return { steps, inputs: this.#inputs, variables: [...this.variables] };
  }

  /** `key` is the key of the config that `value` is under, if it is. */
  scan(at: DataPath, value: unknown, key?: string): void {
    if (Array.isArray(value)) for (const [index, item] of value.entries()) this.scan([...at, index], item, key);
    else if (isObject(value)) for (const [name, item] of Object.entries(value)) this.scan([...at, name], item, key);
    if (typeof value !== "string" || !isTemplate(value)) return;
    let references: Reference[];
    try {
      references = Template.of(value).references();
    } catch (error) {
      const hint = "Templates are Liquid. Put {% raw %} and {% endraw %} around braces that are meant as text.";
      this.known.file.error(at, `This template cannot be read: ${templateFault(error)}.`, hint);
      return;
    }
    for (const reference of references) this.#check(at, reference, key);
  }

  scanConfig(at: DataPath): void {
    for (const [key, value] of Object.entries(this.config)) this.scan([...at, key], value, key);
    for (const [key, uses] of this.#configUses) {
      for (const used of uses) for (const further of this.#configUses.get(used) ?? []) uses.add(further);
      if (uses.has(key))
        this.known.file.error([...at, key], `config.${key} refers to itself.`, "Give one of them a value.");
    }
  }

  #check(at: DataPath, { path, required }: Reference, key: string | undefined): void {
    const { file, runEnvironment, unset } = this.known;
    const [root = "", name] = path;
    const certain = required && !this.conditional;
    if (root === "state") {
      this.#checkState(at, path.slice(1));
    } else if (root === "env") {
      for (const each of name === undefined ? Object.keys(runEnvironment.env) : [name]) this.variables.add(each);
      if (name === undefined || !certain || Object.hasOwn(runEnvironment.env, name)) return;
      unset(at, `The variable ${name}`, "Set it, or put it in .env beside this file.");
    } else if (root === "secrets") {
      for (const each of name === undefined ? Object.keys(runEnvironment.secrets) : [name])
        this.variables.add(SECRET_PREFIX + each);
      if (name === undefined || !certain || Object.hasOwn(runEnvironment.secrets, name)) return;
      unset(at, `The secret ${name}`, "Put it in secrets.yaml beside this file.");
    } else if (root === "config") {
      if (key !== undefined) this.#configUses.set(key, new Set(this.#configUses.get(key)).add(name ?? key));
      if (name === undefined || !required || Object.hasOwn(this.config, name)) return;
      file.error(
        at,
        `config.${name} is not in this step's config.`,
        didYouMean(name, Object.keys(this.config), "Add it."),
      );
    } else {
      const inState = root === "inputs" || root === "steps" || Object.hasOwn(propertiesOf(this.known.inputs), root);
      const hint = inState
        ? `Did you mean "state.${root}"?`
        : didYouMean(root, ROOTS, `Start with one of: ${ROOTS.join(", ")}.`);
      file.error(at, `A template cannot see "${root}".`, hint);
    }
  }

  #checkState(at: DataPath, [first, name, part]: Array<string | undefined>): void {
    const { file, steps, inputs } = this.known;
    this.#inputs ||= first !== "steps";
    if (first === undefined || (first === "steps" && name === undefined)) {
      this.#anyStep = true;
    } else if (first === "steps" && name !== undefined) {
      if (!steps.has(name)) {
        file.error(at, `There is no step "${name}".`, didYouMean(name, steps, "Name a step of this file."));
      } else if (part !== undefined && part !== "output" && part !== "status") {
        file.error(at, `state.steps.${name} has no "${part}".`, `Did you mean "state.steps.${name}.output"?`);
      } else if (!this.steps.has(name)) {
        this.steps.set(name, at);
      }
    } else {
      const input = first === "inputs" ? name : first;
      const declared = Object.keys(propertiesOf(inputs));
      if (input === undefined || field(inputs, "properties") === undefined || declared.includes(input)) return;
      const hint = steps.has(input)
        ? `Did you mean "state.steps.${input}.output"?`
        : didYouMean(input, declared, "Declare it under `inputs`.");
      file.error(at, `The workflow has no input "${input}".`, hint);
    }
  }
}
