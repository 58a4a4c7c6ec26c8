import { supervisionSuite } from "./supervision-suite.js";

supervisionSuite("claude-code");
