export function loadLiquid(): typeof import("liquidjs");
export function loadJsonPath(): typeof import("json-p3");
export function loadDotenv(): typeof import("dotenv");
