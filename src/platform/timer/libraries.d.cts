export function loadCroner(): typeof import("croner");
