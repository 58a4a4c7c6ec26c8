// Loaded into a relay's node. It records what the node writes into its byte streams, before its own TLS covers that,
// which is all that the relay's host could ever read. While the file `tamper` exists, it changes the next such write.
const { appendFileSync, existsSync, rmSync } = require("node:fs");
const { Socket } = require("node:net");

const { write } = Socket.prototype;
const [record, tamper] = ["forwarded", "tamper"].map((name) => `${process.env.HOME}/${name}`);

Socket.prototype.write = function (data, ...rest) {
  if (this.alpnProtocol === "rigmesh-stream" && Buffer.isBuffer(data)) {
    appendFileSync(record, data);
    if (existsSync(tamper)) {
      rmSync(tamper);
      data[data.length - 1] ^= 1;
    }
  }
  return write.call(this, data, ...rest);
};
