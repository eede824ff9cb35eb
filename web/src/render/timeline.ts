import "./locale";
import UPlot from "uplot";
import { measureOf } from "../model/measure";
import type { Timeline } from "../model/profile";
import { type Span, snapToSteps } from "../model/range";
import { layerColour, type Palette } from "./palette";

export interface TimelineListener {
  onChoose: (span: Span) => void;
  /** The time under the pointer, or undefined once it has left. */
  onHover: (time: number | undefined) => void;
}

/** A shorter drag is a click with an unsteady hand. */
const MIN_DRAG_PIXELS = 4;

/** uPlot's table of tick labels: from this many seconds between ticks upwards, use this template. */
const TICK_LABELS = [
  [365 * 86400, "{YYYY}"],
  [86400, "{MMM} {D}"],
  [3600, "{MMM} {D}, {HH}:{mm}"],
  [60, "{HH}:{mm}"],
  [1, "{HH}:{mm}:{ss}"],
  [0, "{HH}:{mm}:{ss}.{fff}"],
].map((row) => [...row, null, null, null, null, null, null, 1]);

/** The server's eight groups, and the others. */
const MOST_LAYERS = 9;

/** Stacked bars over time, on which a drag chooses a range. */
export class TimelineChart {
  readonly #plot: UPlot;
  readonly #palette: Palette;
  #timeline: Timeline | undefined;
  #colours: string[] = [];

  constructor(parent: HTMLElement, palette: Palette, listener: TimelineListener) {
    this.#palette = palette;
    const axis: UPlot.Axis = { font: `11px ${palette.fontFamily}`, stroke: palette.mutedText, ticks: { show: false } };
    const options: UPlot.Options = {
      width: parent.clientWidth,
      height: parent.clientHeight,
      padding: [8, 28, 0, 0], // The last tick's label hangs over the right edge.
      legend: { show: false },
      cursor: {
        y: false,
        points: { show: false },
        drag: { x: true, y: false, setScale: false, dist: MIN_DRAG_PIXELS },
        bind: { dblclick: () => null },
      },
      scales: {
        x: { range: () => [this.#timeline?.span.from ?? null, this.#timeline?.span.until ?? null] },
        y: { range: (_plot, _min, max) => [0, max > 0 ? max * 1.05 : 1] },
      },
      axes: [
        { ...axis, size: 22, gap: 5, space: 110, grid: { show: false }, values: TICK_LABELS },
        {
          ...axis,
          size: (_plot, labels) => 22 + 6.5 * Math.max(4, ...(labels ?? []).map((label) => label.length)),
          space: 22,
          grid: { stroke: palette.grid, width: 1 },
          values: (_plot, ticks) => ticks.map((tick) => (this.#timeline ? measureOf(this.#timeline).format(tick) : "")),
        },
      ],
      series: [
        {},
        ...Array.from({ length: MOST_LAYERS }, (_, index) => ({
          fill: () => this.#colours[index] ?? "transparent",
          width: 0,
          points: { show: false },
          paths: UPlot.paths.bars?.({ align: 1, size: [0.9] }),
        })),
      ],
      hooks: {
        setSelect: [() => this.#finishDrag(listener)],
        setCursor: [
          (plot) => {
            const { left = -1 } = plot.cursor;
            listener.onHover(left < 0 ? undefined : plot.posToVal(left, "x"));
          },
        ],
      },
    };
    this.#plot = new UPlot(options, plotData([], []), parent);
  }

  show(timeline: Timeline | undefined): void {
    this.#timeline = timeline;
    if (timeline === undefined) {
      this.#plot.setData(plotData([], []));
      return;
    }
    const { span, step, values } = timeline;
    const { divisor } = measureOf(timeline);
    const layers = timeline.layers.length > 0 ? timeline.layers : [{ name: "", values }];

    // uPlot takes a bar's width from the distance to the next, so the last one needs an empty successor.
    let heights = [...values, 0].fill(0);
    const tops = layers.map((layer) => {
      heights = heights.map((below, index) => below + (layer.values[index] ?? 0) / divisor);
      return heights;
    });

    // Every bar rises from zero, so the tallest is drawn first and the lower layers cover it.
    this.#colours = layers.map((layer, index) => layerColour(layer, index, this.#palette)).reverse();
    const times = heights.map((_, index) => span.from + index * step);
    this.#plot.setData(plotData(times, tops.reverse()));
  }

  resize(width: number, height: number): void {
    this.#plot.setSize({ width, height });
  }

  destroy(): void {
    this.#plot.destroy();
  }

  #finishDrag(listener: TimelineListener): void {
    const plot = this.#plot;
    const { left, width } = plot.select;
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    if (this.#timeline !== undefined && width >= MIN_DRAG_PIXELS) {
      const { span, step } = this.#timeline;
      listener.onChoose(snapToSteps(span, step, plot.posToVal(left, "x"), plot.posToVal(left + width, "x")));
    }
  }
}

function plotData(times: number[], series: number[][]): UPlot.AlignedData {
  return [times, ...Array.from({ length: MOST_LAYERS }, (_, index) => series[index] ?? times.map(() => null))];
}
