version: v2
clean: true
plugins:
  - local: [node, node_modules/ts-proto/protoc-gen-ts_proto]
    out: src/api/gen
    strategy: all
    opt:
      - outputServices=generic-definitions
      - outputJsonMethods=false
      - importSuffix=.js
      - exportCommonSymbols=false
      - useExactTypes=false
      - env=node
