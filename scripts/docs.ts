import { writeFileSync } from "node:fs";
import { packagePath } from "../src/base/programs.js";
import { buildProgram } from "../src/clients/cli/program.js";
import { cliReference } from "./cli-reference.js";

writeFileSync(packagePath("docs", "cli.md"), cliReference(await buildProgram()));
