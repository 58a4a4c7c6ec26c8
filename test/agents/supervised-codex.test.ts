import { supervisionSuite } from "./supervision-suite.js";

supervisionSuite("codex");
