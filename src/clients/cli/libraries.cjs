// Loaded on first use, since it costs more than most commands' own work. Only `require` can do that synchronously.
exports.stringWidth = () => require("string-width").default;
