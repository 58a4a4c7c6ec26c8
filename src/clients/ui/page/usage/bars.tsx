import type { JSX } from "preact";
import { type Amount, total } from "../../usage-chart.js";

const HEIGHT = 240;
const MOST_LABELS = 6;
/** Each series has a texture as well as a colour. The last is that of the rest. */
const TEXTURES = [
  "",
  "M-2 2l4-4M0 8l8-8M6 10l4-4",
  "M0 4h8",
  "M3 4h2",
  "M4 0v8",
  "M-2 6l4 4M0 0l8 8M6-2l4 4",
  "M0 4h8M4 0v8",
];
export const REST = TEXTURES.length - 1;

const percent = (share: number): string => `${100 * share}%`;

export function Swatch({ look }: { look: number }): JSX.Element {
  return (
    <svg class="swatch" aria-hidden="true">
      <rect width="100%" height="100%" rx="3" fill={`url(#look-${look})`} />
    </svg>
  );
}

/** The round step of which at most four reach `most`. */
function stepFor(most: number): number {
  const power = 10 ** Math.floor(Math.log10(most / 4));
  return power * ([1, 2, 5].find((factor) => 4 * factor * power >= most) ?? 10);
}

interface BarsProps {
  label: string;
  bars: Array<{ tick: string; amounts: Amount[] }>;
  /** Of each series. */
  looks: number[];
  budget: number | undefined;
  onAxis(value: number): string;
  chosen: number;
  /** The chosen bar in words. */
  spoken: string;
  choose(index: number): void;
}

/** Stacked bars. They are placed by percentages, so the text keeps its size at any width. An unseen slider walks along them. */
export function Bars({ label, bars, looks, budget, onAxis, chosen, spoken, choose }: BarsProps): JSX.Element {
  const most = Math.max(budget ?? 0, ...bars.map(({ amounts }) => total(amounts).value)) || 4;
  const step = stepFor(most);
  const steps = Math.ceil(most / step);
  const y = (value: number): number => HEIGHT * (1 - value / (steps * step));
  const x = (index: number): string => percent(index / bars.length);
  const labelEvery = Math.ceil(bars.length / MOST_LABELS);

  function pointAt({ currentTarget, clientX }: PointerEvent & { currentTarget: HTMLElement }): void {
    const { left, width } = currentTarget.getBoundingClientRect();
    choose(Math.min(Math.max(Math.floor(((clientX - left) / width) * bars.length), 0), bars.length - 1));
  }
  return (
    <div class="chart" onPointerDown={pointAt} onPointerMove={pointAt}>
      <svg width="100%" height={HEIGHT} aria-hidden="true">
        {TEXTURES.map((texture, look) => (
          <pattern
            key={texture}
            id={`look-${look}`}
            class={`look-${look}`}
            width="8"
            height="8"
            patternUnits="userSpaceOnUse"
          >
            <rect width="8" height="8" />
            {texture && <path d={texture} />}
          </pattern>
        ))}
        <rect class="chosen" x={x(chosen)} width={x(1)} height={HEIGHT} />
        {Array.from({ length: steps + 1 }, (_, index) => index * step).map((value) => (
          <g key={value}>
            <line x2="100%" y1={y(value)} y2={y(value)} />
            <text x="-6" y={y(value) + 4} text-anchor="end">
              {onAxis(value)}
            </text>
          </g>
        ))}
        {bars.map(({ tick, amounts }, index) => (
          <g key={index}>
            {amounts.map(({ value }, place) => {
              const top = y(total(amounts.slice(0, place + 1)).value);
              const fill = `url(#look-${looks[place]})`;
              return (
                value > 0 && (
                  <rect
                    key={place}
                    class="bar"
                    x={x(index + 0.12)}
                    width={x(0.76)}
                    y={top}
                    height={Math.max(HEIGHT - y(value), 1)}
                    fill={fill}
                  />
                )
              );
            })}
            {total(amounts).partial && (
              <text x={x(index + 0.5)} y={y(total(amounts).value) - 4} text-anchor="middle">
                +
              </text>
            )}
            {(bars.length - 1 - index) % labelEvery === Math.floor(labelEvery / 2) && (
              <text x={x(index + 0.5)} y={HEIGHT + 17} text-anchor="middle">
                {tick}
              </text>
            )}
          </g>
        ))}
        {budget !== undefined && (
          <g class="budget">
            <line x2="100%" y1={y(budget)} y2={y(budget)} />
            <text x="4" y={y(budget) - 5}>
              Budget: {onAxis(budget)} a day
            </text>
          </g>
        )}
      </svg>
      <input
        type="range"
        aria-label={label}
        aria-valuetext={spoken}
        max={bars.length - 1}
        value={chosen}
        onInput={({ currentTarget }) => choose(currentTarget.valueAsNumber)}
      />
    </div>
  );
}
