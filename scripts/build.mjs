// Generates the contract and bundles each `src/**/<name>.main.ts` into `dist/bin/<name>.cjs`, and the library.
import { execFile, execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import { build, writeNotices } from "./bundler.mjs";
import { writeCodeCaches } from "./code-caches.mjs";

process.chdir(join(import.meta.dirname, ".."));
const { version, dependencies } = JSON.parse(readFileSync("package.json", "utf8"));

execFileSync("node_modules/.bin/buf", ["generate"], { stdio: "inherit" });

rmSync("dist", { recursive: true, force: true });
mkdirSync("dist");
// For reflection. Descriptor sets that are joined end to end are one set.
const describe = (folder) =>
  execFileSync("node_modules/.bin/buf", ["build", folder, "--as-file-descriptor-set", "-o", "-"]);
writeFileSync(
  "dist/api.binpb",
  Buffer.concat([".", "node_modules/grpc-health-check/proto/health/v1/health.proto"].map(describe)),
);
const programs = readdirSync("src", { recursive: true }).filter((file) => file.endsWith(".main.ts"));
const bundle = (file) =>
  build({
    entryPoints: [{ in: join("src", file), out: basename(file, ".main.ts") }],
    // Reading its own source is a good part of a command's time. The node keeps its names, for the stacks in its
    // log, and loses only whitespace, since its source stays in its memory.
    minify: ["cli.main.ts", "mcp.main.ts", "supervisor.main.ts"].includes(basename(file)),
    ...(basename(file) === "daemon.main.ts" && { minifyWhitespace: true, lineLimit: 120 }),
    outdir: "dist/bin",
    outExtension: { ".js": ".cjs" },
    bundle: true,
    platform: "node",
    target: "node20",
    format: "cjs",
    // These read files that lie beside them in their own packages. grpc-js loads the last only for channelz and ORCA.
    external: ["@electric-sql/*", "@grpc/reflection", "grpc-health-check", "@grpc/proto-loader"],
    define: { "import.meta.dirname": "__dirname", "process.env.RIGMESH_VERSION": JSON.stringify(version) },
    // Code that is run from a cache has no `import()`.
    supported: { "dynamic-import": false },
    logLevel: "warning",
  });
const library = "src/clients/library/library.ts";
const declarations =
  "--ignoreConfig --declaration --emitDeclarationOnly --noCheck --strict --target es2023 --module nodenext --types node";
await Promise.all([
  ...programs.map(bundle),
  build({
    entryPoints: [library],
    outdir: "dist/lib",
    bundle: true,
    external: Object.keys(dependencies),
    platform: "node",
    target: "node20",
    format: "esm",
    logLevel: "warning",
  }),
  promisify(execFile)("node_modules/.bin/tsc", [
    library,
    ...declarations.split(" "),
    "--rootDir",
    "src",
    "--outDir",
    "dist/types",
  ]),
]);

await build({
  entryPoints: [
    "app.tsx",
    "app.css",
    "index.html",
    "sign-in.ts",
    "sign-in.html",
    "icon.svg",
    "terminal/terminal.ts",
    "terminal/terminal.css",
  ].map((file) => join("src/clients/ui/page", file)),
  outdir: "dist/ui",
  entryNames: "[name]",
  loader: { ".html": "copy", ".svg": "copy" },
  bundle: true,
  minify: true,
  format: "esm",
  logLevel: "warning",
});

execFileSync(process.execPath, ["--import", "tsx", "scripts/schemas.ts"], { stdio: "inherit" });

// The empty embedded database takes seconds to make, so it is kept until something that it is made from changes.
const migrations = "src/platform/store/migrations";
const templateHash = createHash("sha256");
for (const file of [
  "scripts/database-template.ts",
  "src/platform/store/embedded/template.ts",
  "node_modules/@electric-sql/pglite/package.json",
  "src/platform/store/migrate.ts",
  ...readdirSync(migrations).map((name) => join(migrations, name)),
]) {
  templateHash.update(file).update(readFileSync(file));
}
const template = `node_modules/.cache/rigmesh/database-${templateHash.digest("hex").slice(0, 16)}.gz`;
if (!existsSync(template)) {
  const scratch = `${template}.${process.pid}`;
  mkdirSync("node_modules/.cache/rigmesh", { recursive: true });
  execFileSync(process.execPath, ["--import", "tsx", "scripts/database-template.ts", scratch], { stdio: "inherit" });
  renameSync(scratch, template);
}
copyFileSync(template, "dist/empty-database.gz");

// These two are read as Latin-1, which also halves the memory that their source takes. esbuild escapes all but
// regular expressions and comments.
for (const file of ["dist/bin/cli.cjs", "dist/bin/daemon.cjs"]) {
  const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  writeFileSync(file, readFileSync(file, "utf8").replace(/[\u0080-\uffff]/g, escaped));
}

await writeCodeCaches();
writeNotices("dist/THIRD-PARTY-NOTICES.txt");
