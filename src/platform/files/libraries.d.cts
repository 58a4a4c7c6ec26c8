export function loadYaml(): typeof import("yaml");
export function loadAjv(): typeof import("ajv");
