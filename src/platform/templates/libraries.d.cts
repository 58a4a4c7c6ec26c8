export function loadLiquid(): typeof import("liquidjs");
export function loadJsonPath(): typeof import("json-p3");
