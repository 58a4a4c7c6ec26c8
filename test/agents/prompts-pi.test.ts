import { promptsSuite } from "./prompts-suite.js";

promptsSuite("pi");
