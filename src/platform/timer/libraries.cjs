// As in files/libraries.cjs: a node with no cron line never loads it.
exports.loadCroner = () => require("croner");
