import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useSize } from "../hooks/useSize";
import { type Load, shownValue } from "../model/load";
import { measureOf } from "../model/measure";
import type { Timeline } from "../model/profile";
import { describeSpan, type Range, rangeOf, widen } from "../model/range";
import { printable } from "../model/text";
import type { Palette } from "../render/palette";
import { TimelineChart } from "../render/timeline";
import { Icon } from "./Icon";

interface Props {
  load: Load<Timeline>;
  palette: Palette;
  onRange: (range: Range) => void;
}

export function TimelineView({ load, palette, onRange }: Props) {
  const timeline = shownValue(load);
  const container = useRef<HTMLDivElement>(null);
  const { width, height } = useSize(container);
  const [chart, setChart] = useState<TimelineChart>();
  const [hoveredTime, setHoveredTime] = useState<number>();
  const latestOnRange = useRef(onRange);
  latestOnRange.current = onRange;

  useLayoutEffect(() => {
    if (container.current === null) {
      return undefined;
    }
    const created = new TimelineChart(container.current, palette, {
      onChoose: (span) => latestOnRange.current(rangeOf(span)),
      onHover: setHoveredTime,
    });
    setChart(created);
    return () => created.destroy();
  }, [palette]);
  useLayoutEffect(() => chart?.resize(width, height), [chart, width, height]);
  useLayoutEffect(() => chart?.show(timeline), [chart, timeline]);

  return (
    <section class="timeline" aria-label="Timeline">
      <header>
        <h2>{timeline ? printable(measureOf(timeline).title) : "Timeline"}</h2>
        {timeline && <span class="muted">{describeMoment(timeline, hoveredTime)}</span>}
        {load.kind === "failed" && <span class="problem">{load.failure.message}</span>}
        <span class="hint">Drag to choose a range</span>
        <button
          type="button"
          class="quiet"
          disabled={timeline === undefined}
          onClick={() => timeline && onRange(widen(timeline.span, Date.now() / 1000))}
        >
          <Icon name="widen" />
          Widen
        </button>
      </header>
      <div class="chart" ref={container} />
    </section>
  );
}

/** The step under the pointer and its value, or else the whole span. */
function describeMoment(timeline: Timeline, time: number | undefined): string {
  const { span, step, values } = timeline;
  const index = time === undefined ? -1 : Math.floor((time - span.from) / step);
  const weight = values[index];
  if (weight === undefined) {
    return describeSpan(span);
  }
  const { divisor, format } = measureOf(timeline);
  const from = span.from + index * step;
  return `${describeSpan({ from, until: from + step })} · ${format(weight / divisor)}`;
}
