import type { InputSource } from "../../api/runs.js";
import { ensure } from "../../base/collections.js";
import { field, isObject, type JsonObject } from "../../base/json.js";
import type { DataFile } from "../../platform/files/data-file.js";
import { valueAt } from "../../platform/files/json-pointer.js";
import type { Placed } from "../runs/graph.js";
import { defaultInput } from "../runs/plan.js";
import { propertiesOf } from "../runs/workflow/shapes.js";
import { followed, standalone, targetOf } from "./refs.js";
import type { AgentSpec, PipelineSpec } from "./schema.js";

export interface Wiring {
  inputFrom: InputSource;
  inputSchema: JsonObject | undefined;
  outputSchema: JsonObject | undefined;
}

/** With one of these, a schema's own `properties` are not the whole story. The real data is still checked. */
const COMBINED = ["allOf", "anyOf", "oneOf", "if", "patternProperties"];

function words(value: unknown): string[] {
  return value === undefined ? [] : [value].flat().map(String);
}

function typeFault(given: JsonObject, wanted: JsonObject): string | undefined {
  const allowed = words(wanted.type).flatMap((type) => (type === "number" ? [type, "integer"] : type));
  const strays = words(given.type).filter((type) => !allowed.includes(type));
  if (allowed.length === 0 || strays.length === 0) return undefined;
  return `is ${strays.join(" or ")} in output but ${words(wanted.type).join(" or ")} in input`;
}

/** Why what `output` describes cannot be what `part` of `input` asks for. `root` names that part. */
function conflicts(output: JsonObject, input: JsonObject, part: unknown = input, root = ""): string[] {
  const compared = new Map<JsonObject, Set<JsonObject>>();

  function* compare(givenPart: unknown, wantedPart: unknown, path: string): Generator<string> {
    const given = followed(output, givenPart);
    const wanted = followed(input, wantedPart);
    // A schema may refer to itself.
    const met = ensure(compared, given, () => new Set());
    if (met.has(wanted)) return;
    met.add(wanted);
    const fault = typeFault(given, wanted);
    if (fault) return yield `${path ? `field ${path}` : "the value"} ${fault}`;
    if (given.items && wanted.items) yield* compare(given.items, wanted.items, `${path}[]`);
    if (!isObject(given.properties) || COMBINED.some((key) => key in given || key in wanted)) return;

    const inside = (name: string): string => (path ? `${path}.${name}` : name);
    const { additionalProperties: others = !isObject(wanted.properties) } = wanted;
    for (const [name, schema] of Object.entries(given.properties)) {
      const accepted = field(wanted.properties, name) ?? others;
      if (accepted === false) yield `field ${inside(name)} not allowed in input`;
      else yield* compare(schema, accepted, inside(name));
    }
    const offered = [...Object.keys(given.properties), ...words(given.required)];
    for (const name of given.additionalProperties ? [] : words(wanted.required)) {
      if (!offered.includes(name)) yield `required field ${inside(name)} missing from output`;
    }
  }
  return [...compare(output, part, root)];
}

/** The properties of its input that ask for one dependency's output, by `$ref` or by name. */
function claims(file: DataFile<PipelineSpec>, { index, dependsOn }: Placed<AgentSpec>): Array<[string, string]> {
  const at = ["agents", index, "input_schema"];
  return Object.entries(propertiesOf(valueAt(file.data, at))).flatMap(([name, schema]): Array<[string, string]> => {
    const [list, position, key, ...deeper] = targetOf(file.data, at, String(field(schema, "$ref"))) ?? [];
    const whole = list === "agents" && key === "output_schema" && deeper.length === 0;
    const pointedAt = whole ? file.data?.agents[Number(position)]?.name : undefined;
    const source = [pointedAt, name].find((each) => each !== undefined && dependsOn.includes(each));
    return source === undefined ? [] : [[name, source]];
  });
}

/** Says where each agent's input comes from, and reports every output schema that does not fit the input it feeds. */
export function wire(
  file: DataFile<PipelineSpec>,
  ordered: Placed<AgentSpec>[],
): (placed: Placed<AgentSpec>) => Wiring {
  const outputs = new Map(
    ordered.map(({ spec, index }) => [spec.name, standalone(file, ["agents", index, "output_schema"])]),
  );

  function check(input: JsonObject, from: InputSource): string[] {
    const by = (source: string, faults: string[]): string[] => faults.map((fault) => `${fault} (from "${source}")`);
    if (typeof from === "string") return by(from, conflicts(outputs.get(from) ?? {}, input));
    const fields = Object.entries(from ?? {});
    const shape = { type: "object", properties: Object.fromEntries(fields.map(([name]) => [name, {}])) };
    const wanted = propertiesOf(followed(input, input));
    return [
      ...conflicts(shape, input),
      ...fields.flatMap(([name, source]) =>
        by(source, conflicts(outputs.get(source) ?? {}, input, field(wanted, name) ?? {}, name)),
      ),
    ];
  }

  return (placed) => {
    const { spec, index, dependsOn } = placed;
    const at = ["agents", index, "input_schema"];
    const inputSchema = standalone(file, at);
    const claimed = claims(file, placed);
    const inputFrom = claimed.length > 0 ? Object.fromEntries(claimed) : defaultInput(dependsOn);
    const hint =
      dependsOn.length === 0
        ? `"${spec.name}" depends on nothing, so its input is {}. Add \`depends_on\`, or remove the schema.`
        : `Make the schemas agree. \`additionalProperties: true\` lets "${spec.name}" take fields it does not list.`;
    for (const [count, fault] of (inputSchema ? check(inputSchema, inputFrom) : []).entries()) {
      // The file keeps one error for each path.
      file.error([...at, `mismatch ${count}`], `Schema mismatch: ${fault}.`, hint);
    }
    return { inputFrom, inputSchema, outputSchema: outputs.get(spec.name) };
  };
}
