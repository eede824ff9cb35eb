import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { routes } from "../../api/client";
import { useAnswer } from "../../hooks/useAnswer";
import { useKeys } from "../../hooks/useKeys";
import { usePage } from "../../hooks/usePage";
import { useSize } from "../../hooks/useSize";
import { formatSeconds, formatWeight } from "../../model/format";
import { CELLS_PER_SECOND, cellAt, foldTimeline, heatmapSpan, spanOfCells } from "../../model/heatmap";
import { shownValue } from "../../model/load";
import type { Timeline } from "../../model/profile";
import { describeSpan, rangeOf } from "../../model/range";
import { paintHeatmap } from "../../render/heatmap";
import { heatColour } from "../../render/palette";
import { LoadFailure } from "../parts/FailureView";
import { Notice, Warnings } from "../parts/Notice";
import type { ViewProps } from "../shell/view";
import { TimeAxis } from "./TimeAxis";

export function HeatmapView({ profile, question }: ViewProps) {
  const span = heatmapSpan(profile.span);
  const step = `${1000 / CELLS_PER_SECOND}ms`;
  const load = useAnswer(routes.timeline, { ...question, ...rangeOf(span), exact: true, step }, profile);
  const timeline = shownValue(load);

  return (
    <>
      <Warnings of={timeline?.warnings} except={profile.warnings} />
      {span.from > profile.span.from && (
        <Notice>
          This shows the last {formatSeconds(span.until - span.from)} of the range. Drag in the timeline for another
          part.
        </Notice>
      )}
      <LoadFailure load={load} />
      {timeline && <HeatmapPane timeline={timeline} />}
    </>
  );
}

function HeatmapPane({ timeline: latest }: { timeline: Timeline }) {
  const { update, palette } = usePage();
  const canvas = useRef<HTMLCanvasElement>(null);
  const area = useRef<HTMLDivElement>(null);
  const size = useSize(area);
  const [cursor, setCursor] = useState<number>();
  // An update during a selection would move the cells from under it, so the anchor holds on to its timeline.
  const [anchor, setAnchor] = useState<{ cell: number; timeline: Timeline }>();
  const timeline = anchor?.timeline ?? latest;
  const heatmap = useMemo(() => foldTimeline(timeline), [timeline]);

  useLayoutEffect(() => {
    const context = canvas.current?.getContext("2d");
    if (context) {
      paintHeatmap(context, heatmap, size, palette);
    }
  }, [heatmap, size, palette]);

  function cellUnder({ clientX, clientY }: PointerEvent): number {
    const { left, top } = area.current?.getBoundingClientRect() ?? { left: 0, top: 0 };
    return cellAt(heatmap, (clientX - left) / size.width, (clientY - top) / size.height);
  }

  function choose(cell: number | undefined) {
    if (cell !== undefined) {
      const range = rangeOf(spanOfCells(heatmap, anchor?.cell ?? cell, cell));
      update({ ...range, exact: true, paused: undefined, view: "flame" });
    }
  }

  const step = (by: number) => (event: KeyboardEvent) => {
    const from = cursor ?? heatmap.cells.findIndex((weight) => weight > 0);
    setAnchor(event.shiftKey ? (anchor ?? { cell: Math.max(from, 0), timeline }) : undefined);
    setCursor(Math.max(0, Math.min(from + (cursor === undefined ? 0 : by), heatmap.cells.length - 1)));
  };
  useKeys({
    ArrowUp: step(-1),
    ArrowDown: step(1),
    ArrowLeft: step(-CELLS_PER_SECOND),
    ArrowRight: step(CELLS_PER_SECOND),
    Enter: () => choose(cursor),
    ...(anchor && { Escape: () => setAnchor(undefined) }),
  });

  const ends = cursor === undefined ? undefined : [anchor?.cell ?? cursor, cursor].sort((a, b) => a - b);
  const [first = 0, last = -1] = ends ?? [];
  const weight = heatmap.cells.slice(first, last + 1).reduce((sum, each) => sum + each, 0);
  const shades = [0, 0.5, 1].map((heat) => heatColour(heat, palette));

  return (
    <div class="pane">
      <div class="view-bar">
        <output class="clipped" aria-label="Cell">
          {ends ? (
            `${describeSpan(spanOfCells(heatmap, first, last))} · ${formatWeight(weight, timeline.type.unit)}`
          ) : (
            <span class="muted">Each column is one second, from the top down. Drag to see those samples' graph.</span>
          )}
        </output>
        <p class="heat-key muted end">
          <span style={{ background: `linear-gradient(to right, ${shades.join()})` }} />
          {formatWeight(heatmap.ceiling, timeline.type.unit)} a cell
        </p>
      </div>
      <div class="heatmap">
        <div class="offsets muted" aria-hidden="true">
          {[0, 200, 400, 600, 800].map((ms) => (
            <span key={ms}>{ms} ms</span>
          ))}
        </div>
        <div
          class="cells"
          ref={area}
          role="img"
          aria-label="Heatmap. Arrows move, Shift extends, and Enter shows the graph."
          onPointerDown={(event) => {
            if (event.button === 0) {
              event.currentTarget.setPointerCapture(event.pointerId);
              setAnchor({ cell: cellUnder(event), timeline });
            }
          }}
          onPointerMove={(event) => setCursor(cellUnder(event))}
          onPointerUp={(event) => anchor && choose(cellUnder(event))}
          onPointerCancel={() => setAnchor(undefined)}
          onPointerLeave={() => anchor || setCursor(undefined)}
        >
          <canvas ref={canvas} style={{ width: size.width, height: size.height }} />
          {ends && <Run first={first} last={last} columns={heatmap.columns} />}
        </div>
        <TimeAxis span={{ from: heatmap.from, until: heatmap.from + heatmap.columns }} />
      </div>
    </div>
  );
}

/** A run of cells is the end of one column, whole columns, and the start of another. */
function Run({ first, last, columns }: { first: number; last: number; columns: number }) {
  const [left, right] = [Math.floor(first / CELLS_PER_SECOND), Math.floor(last / CELLS_PER_SECOND)];
  const [top, bottom] = [first % CELLS_PER_SECOND, (last % CELLS_PER_SECOND) + 1];

  function part(column: number, count: number, fromRow: number, untilRow: number) {
    const across = (value: number) => `${(value / columns) * 100}%`;
    const down = (value: number) => `${(value / CELLS_PER_SECOND) * 100}%`;
    const style = { left: across(column), width: across(count), top: down(fromRow), height: down(untilRow - fromRow) };
    return count > 0 && <div class="run" style={style} />;
  }

  return (
    <>
      {part(left, 1, top, left === right ? bottom : CELLS_PER_SECOND)}
      {part(left + 1, right - left - 1, 0, CELLS_PER_SECOND)}
      {left !== right && part(right, 1, 0, bottom)}
    </>
  );
}
