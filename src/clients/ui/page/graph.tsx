import type { NodeLabel, Point } from "@dagrejs/dagre";
import type { ComponentChildren, JSX } from "preact";
import { useId, useMemo } from "preact/hooks";
import { layOut, type Shape } from "./layout.js";

const ruler = new OffscreenCanvas(0, 0).getContext("2d");
if (ruler) ruler.font = "600 12.5px Inter, system-ui, sans-serif";

/** How wide a tile must be to show this name whole. */
export function tileWidth(name: string, least: number): number {
  return Math.max(least, Math.ceil((ruler?.measureText(name).width ?? 0) * 1.05) + 24);
}

function box({ x = 0, y = 0, width, height }: NodeLabel): Record<string, string> {
  return { left: `${x - width / 2}px`, top: `${y - height / 2}px`, width: `${width}px`, height: `${height}px` };
}

/** A line through the points, with its corners rounded. */
function curve(points: Point[]): string {
  return points
    .map(({ x, y }, index) => {
      const next = points[index + 1];
      if (index === 0 || !next) return `${index === 0 ? "M" : "L"}${x} ${y}`;
      return `Q${x} ${y} ${(x + next.x) / 2} ${(y + next.y) / 2}`;
    })
    .join("");
}

/** Lays out a graph once for each shape. Its nodes are ordinary elements, so they take focus and change state in place. */
export function Diagram({ shape, draw }: { shape: Shape; draw(id: string): ComponentChildren }): JSX.Element {
  const graph = useMemo(() => layOut(shape), [JSON.stringify(shape)]);
  const arrow = useId();
  const { width = 0, height = 0 } = graph.graph();
  return (
    <div class="scroller">
      <div class="diagram" style={{ width: `${width}px`, height: `${height}px` }}>
        {[...new Set(shape.nodes.flatMap(({ group }) => group ?? []))].map((group) => (
          <div key={group} class="group" style={box(graph.node(`g:${group}`))}>
            <span>{group}</span>
          </div>
        ))}
        <svg width={width} height={height} aria-hidden="true">
          <marker id={arrow} viewBox="0 0 8 8" refX="8" refY="4" markerWidth="5.5" markerHeight="5.5" orient="auto">
            <path d="M0 0 8 4 0 8z" />
          </marker>
          {shape.edges.map(({ from, to, label, dashed }) => {
            const { points = [], x, y } = graph.edge(`n:${from}`, `n:${to}`);
            return (
              <g key={`${from} ${to}`} class={dashed ? "edge dashed" : "edge"}>
                <path d={curve(points)} marker-end={`url(#${arrow})`} />
                {label && (
                  <text x={x} y={y}>
                    {label}
                  </text>
                )}
              </g>
            );
          })}
        </svg>
        {shape.nodes.map(({ id }) => (
          <div key={id} class="node" style={box(graph.node(`n:${id}`))}>
            {draw(id)}
          </div>
        ))}
      </div>
    </div>
  );
}
