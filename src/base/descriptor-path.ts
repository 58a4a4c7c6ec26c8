import { normalize } from "node:path";

/** Such as `<(command)` gives. It means another file in each process, so for a caller's the node would open one of its own. */
export function isDescriptorPath(path: string): boolean {
  return /^\/(dev\/(fd\/|std(in|out|err)$)|proc\/(thread-)?self\/)/.test(normalize(path));
}
