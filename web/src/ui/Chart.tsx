import { useLayoutEffect, useRef, useState } from "preact/hooks";
import UPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import type { Point } from "../api/types";
import { clock, dateTime } from "../lib/format";
import { useStore } from "../lib/store";
import { theme } from "../lib/theme";
import { Card, useWidth } from "./layout";

const HEIGHT = 150;
const FONT = "11px Inter, system-ui, sans-serif";

export interface ChartKind {
  title: string;
  format: (value: number | null | undefined) => string;
  /** `colour` names a CSS variable. */
  series: { field: Exclude<keyof Point, "at">; colour: string; label?: string }[];
}

const cssColour = (name: string) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

/** A value with a gap on each side makes no line, so it is drawn as a dot. */
function lonePoints(plot: UPlot, series: number): number[] {
  const values = Array.from<number | null | undefined>(plot.data[series] ?? []);
  return values.flatMap((value, at) =>
    value != null && values[at - 1] == null && values[at + 1] == null ? at : [],
  );
}

function options({ series, format }: ChartKind, onHover: (index: number | null) => void): UPlot.Options {
  const axis = { stroke: cssColour("--muted"), font: FONT, ticks: { show: false } };
  const tickTimes = (_: UPlot, ticks: number[], _axis: number, _space: number, step: number) =>
    ticks.map((at) => clock(at).slice(0, step < 60_000 ? 8 : 5));
  return {
    width: 0,
    height: HEIGHT,
    ms: 1,
    padding: [10, 22, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false }, sync: { key: "history" } },
    scales: { y: { range: (_, _min, max) => [0, Math.max(max ?? 0, 1) * 1.1] } },
    axes: [
      { ...axis, size: 28, space: 90, grid: { show: false }, values: tickTimes },
      {
        ...axis,
        size: 60,
        space: 30,
        grid: { stroke: cssColour("--line"), width: 1 },
        values: (_, ticks) => ticks.map(format),
      },
    ],
    series: [
      {},
      ...series.map(({ colour }) => ({
        stroke: cssColour(colour),
        fill: `${cssColour(colour)}18`,
        width: 1.75,
        points: { show: false, filter: lonePoints, size: 5, fill: cssColour(colour) },
      })),
    ],
    hooks: { setCursor: [(plot) => onHover(plot.cursor.idx ?? null)] },
  };
}

export function Chart({ kind, points }: { kind: ChartKind; points: Point[] }) {
  const [holder, width] = useWidth<HTMLDivElement>();
  const plot = useRef<UPlot>(null);
  const [hovered, setHovered] = useState<number | null>(null);
  const colours = useStore(theme);

  useLayoutEffect(() => {
    if (!holder.current || width === 0) return;
    const created = new UPlot({ ...options(kind, setHovered), width }, undefined, holder.current);
    plot.current = created;
    return () => created.destroy();
  }, [kind, colours, width]);

  useLayoutEffect(() => {
    const columns = kind.series.map(({ field }) => points.map((point) => point[field] ?? null));
    plot.current?.setData([points.map(({ at }) => at), ...columns]);
  }, [kind, colours, width, points]);

  const shown = points.at(hovered ?? -1);
  const legend = kind.series.map(({ field, colour, label }) => (
    <span key={field} class="legend" style={{ "--swatch": `var(${colour})` }}>
      {label && <span class="muted">{label}</span>} {kind.format(shown?.[field])}
    </span>
  ));
  return (
    <Card title={kind.title} note={hovered !== null && shown && dateTime(shown.at)} tools={legend}>
      <div ref={holder} class="chart" role="img" aria-label={`${kind.title} over time`} />
    </Card>
  );
}
