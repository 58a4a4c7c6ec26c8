/** The build writes in the version of package.json. */
export const VERSION: string = process.env.RIGMESH_VERSION ?? "0.0.0";
