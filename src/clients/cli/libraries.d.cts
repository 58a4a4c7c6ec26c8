export function stringWidth(): (text: string) => number;
