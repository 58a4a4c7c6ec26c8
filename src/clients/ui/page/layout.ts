import { type EdgeLabel, Graph, type GraphLabel, layout, type NodeLabel } from "@dagrejs/dagre";

export interface Shape {
  direction: "LR" | "TB";
  nodes: Array<{ id: string; width: number; height: number; group?: string }>;
  edges: Array<{ from: string; to: string; label?: string; dashed?: boolean }>;
}

const LABEL_CHARACTER_PX = 5.4;

export function layOut({ direction, nodes, edges }: Shape): Graph<GraphLabel, NodeLabel, EdgeLabel> {
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>({ compound: true });
  graph.setGraph({
    rankdir: direction,
    nodesep: 14,
    edgesep: 10,
    ranksep: direction === "LR" ? 44 : 28,
    marginx: 2,
    marginy: 6,
  });
  // The prefixes keep a group apart from a node, and a user's name apart from the library's own.
  for (const { id, width, height, group } of nodes) {
    graph.setNode(`n:${id}`, { width, height });
    if (group) graph.setNode(`g:${group}`, { width: 0, height: 0 }).setParent(`n:${id}`, `g:${group}`);
  }
  // Of equal orders dagre takes the last, so this keeps the order of the file.
  for (const { from, to, label = "" } of edges.toReversed()) {
    const size = { width: label.length * LABEL_CHARACTER_PX, height: label ? 10 : 0 };
    graph.setEdge(`n:${from}`, `n:${to}`, { ...size, labelpos: "c" });
  }
  layout(graph);
  return graph;
}
