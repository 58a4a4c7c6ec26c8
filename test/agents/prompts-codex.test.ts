import { promptsSuite } from "./prompts-suite.js";

promptsSuite("codex");
