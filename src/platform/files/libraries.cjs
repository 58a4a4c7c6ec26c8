// A `require` inside a function is the one form that is bundled, synchronous and not run until it is needed.
// The node should not pay for either library before it reads its first file.
exports.loadYaml = () => require("yaml");
exports.loadAjv = () => require("ajv");
