import { readFileSync } from "node:fs";
import { BinaryReader } from "@bufbuild/protobuf/wire";
import type { MethodDefinition, Server, ServiceDefinition, UntypedServiceImplementation } from "@grpc/grpc-js";
import { packagePath } from "../base/programs.js";
import type { Store } from "../platform/store/store.js";

type Registrar = Pick<Server, "addService">;

interface Loaded {
  definition: MethodDefinition<unknown, unknown>;
  handle(...args: unknown[]): void;
}

/**
 * Serves `paths` with what `add` registers, but runs `add` only when one of them is first called. These libraries
 * parse .proto files as they load, which would be a third of the node's start for something few ever call.
 */
function serveLazily(server: Server, paths: Record<string, string>, add: (registrar: Registrar) => void): void {
  const methods = new Map<string, Loaded>();
  const addService = (service: ServiceDefinition, implementation: UntypedServiceImplementation): void => {
    for (const [name, definition] of Object.entries(service)) {
      const handler = implementation[name] ?? implementation[definition.originalName ?? name];
      if (handler)
        methods.set(definition.path, { definition, handle: (...args) => Reflect.apply(handler, implementation, args) });
    }
  };
  for (const [path, type] of Object.entries(paths)) {
    const method = (): Loaded => {
      if (methods.size === 0) add({ addService });
      const loaded = methods.get(path);
      if (!loaded) throw new Error(`the library no longer serves ${path}`);
      return loaded;
    };
    server.register(
      path,
      (...args: unknown[]) => method().handle(...args),
      (response) => method().definition.responseSerialize(response),
      (bytes) => method().definition.requestDeserialize(bytes),
      type,
    );
  }
}

/** As the compiler described them. The loader's own descriptions of maps and optional fields are not valid. */
function describedFiles(): Buffer[] {
  const set = new BinaryReader(readFileSync(packagePath("dist", "api.binpb")));
  const files: Buffer[] = [];
  // A FileDescriptorSet has one field, which is repeated.
  while (set.pos < set.len && set.tag()) files.push(Buffer.from(set.bytes()));
  return files;
}

/** gRPC's health and reflection services, for tools such as grpcurl. `paths` are those of the calls that are served. */
export function addStandardServices(server: Server, store: Store, paths: string[]): void {
  const health = "/grpc.health.v1.Health";
  serveLazily(
    server,
    { [`${health}/Check`]: "unary", [`${health}/List`]: "unary", [`${health}/Watch`]: "serverStream" },
    (registrar) => {
      const { HealthImplementation }: typeof import("grpc-health-check") = require("grpc-health-check");
      const service = new HealthImplementation();
      const update = (): void => service.setStatus("", store.available ? "SERVING" : "NOT_SERVING");
      store.on("lose", update).on("recover", update);
      update();
      service.addToServer(registrar);
    },
  );

  const reflection = (version: string): string => `/grpc.reflection.${version}.ServerReflection/ServerReflectionInfo`;
  serveLazily(server, { [reflection("v1")]: "bidi", [reflection("v1alpha")]: "bidi" }, (registrar) => {
    const { ReflectionService }: typeof import("@grpc/reflection") = require("@grpc/reflection");
    const ours = {
      format: "Protocol Buffer 3 EnumDescriptorProto",
      type: {},
      fileDescriptorProtos: describedFiles(),
    } as const;
    const services = ["grpc.health.v1.Health", ...paths.map((path) => path.split("/")[1] ?? "")];
    new ReflectionService({ ours }, { services }).addToServer(registrar);
  });
}
