import { supervisionSuite } from "./supervision-suite.js";

supervisionSuite("pi");
