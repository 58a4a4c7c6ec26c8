// As in files/libraries.cjs: a node that runs no workflow pays for none of these.
exports.loadLiquid = () => require("liquidjs");
exports.loadJsonPath = () => require("json-p3");
