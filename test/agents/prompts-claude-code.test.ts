import { promptsSuite } from "./prompts-suite.js";

promptsSuite("claude-code");
