import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Focus } from "../hooks/useFocus";
import { useSize } from "../hooks/useSize";
import { type Box, boxAt, boxesInView, layOut, ROW_HEIGHT } from "../model/layout";
import type { Profile } from "../model/profile";
import { NO_NODE } from "../model/tree";
import { FlamePainter, type Scene } from "../render/flame";
import type { Palette } from "../render/palette";
import { boxStyle, FlameText, itemId } from "./FlameText";
import { NodeSummary } from "./NodeSummary";
import { type Point, Tooltip } from "./Tooltip";

interface Props {
  profile: Profile;
  focus: Focus;
  palette: Palette;
}

/** How many callers stay in view above a function that was zoomed to. */
const CONTEXT_ROWS = 4;

/** The canvas is only as large as the window. It sticks in place while a sheet as tall as the graph scrolls by. */
export function FlameGraph({ profile, focus, palette }: Props) {
  const { tree } = profile;
  const { zoom, selected, matches } = focus;
  const scroller = useRef<HTMLDivElement>(null);
  const { width, height } = useSize(scroller);
  const [scrollTop, setScrollTop] = useState(0);
  const [pointer, setPointer] = useState<Point>();

  const layout = useMemo(() => layOut(tree, zoom, width), [tree, zoom, width]);
  const scene = useMemo(
    (): Scene => ({ tree, boxes: boxesInView(layout, scrollTop, height), zoom, matches, scrollTop, width, height }),
    [tree, layout, zoom, matches, scrollTop, width, height],
  );
  const text = useMemo(
    () => <FlameText scene={scene} unit={profile.type.unit} selected={selected} />,
    [scene, profile.type.unit, selected],
  );

  // These follow rows and not nodes, so that an update never takes the scroll bar from the viewer.
  const zoomRow = tree.depth(zoom);
  const selectedRow = selected === NO_NODE ? undefined : tree.depth(selected);
  useLayoutEffect(() => scroller.current?.scrollTo({ top: (zoomRow - CONTEXT_ROWS) * ROW_HEIGHT }), [zoomRow]);
  useLayoutEffect(() => {
    if (scroller.current !== null && selectedRow !== undefined) {
      scrollToRow(scroller.current, selectedRow);
    }
  }, [selectedRow]);

  function boxUnder({ clientX, clientY }: Point): Box | undefined {
    const origin = scroller.current?.getBoundingClientRect();
    return origin && boxAt(scene.boxes, clientX - origin.left, clientY - origin.top + scrollTop);
  }

  function zoomToPointer(event: MouseEvent) {
    const box = boxUnder(event);
    if (box !== undefined) {
      focus.zoomTo(box.node);
    }
  }

  // The pointer is kept rather than the node, since an update may slide another box under it.
  const hovered = pointer && boxUnder(pointer);
  const selectedBox = scene.boxes.find((box) => box.node === selected);

  return (
    <>
      {/* biome-ignore lint/a11y/useKeyWithClickEvents: the keys are bound for the whole page. */}
      <div
        class="flame"
        ref={scroller}
        role="tree"
        aria-label="Flame graph"
        aria-activedescendant={selectedBox && itemId(selected)}
        tabIndex={0}
        onScroll={(event) => setScrollTop(event.currentTarget.scrollTop)}
        onPointerMove={({ clientX, clientY }) => setPointer({ clientX, clientY })}
        onPointerLeave={() => setPointer(undefined)}
        onClick={(event) => focus.select(boxUnder(event)?.node ?? NO_NODE)}
        onDblClick={zoomToPointer}
      >
        <div class="sheet" style={{ height: Math.max(layout.height, height), cursor: hovered ? "pointer" : "" }}>
          <FlameCanvas scene={scene} palette={palette} />
          {text}
          {hovered && <div class="outline" style={boxStyle(hovered)} />}
          {selectedBox && <div class="outline selected" style={boxStyle(selectedBox)} />}
        </div>
      </div>
      {pointer && hovered && (
        <Tooltip at={pointer}>
          <NodeSummary profile={profile} node={hovered.node} zoom={zoom} palette={palette} />
        </Tooltip>
      )}
    </>
  );
}

function FlameCanvas({ scene, palette }: { scene: Scene; palette: Palette }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const painter = useRef<FlamePainter | undefined>(undefined);

  // Layout effects run before the browser's next frame, so a pushed tree waits for nothing.
  useLayoutEffect(() => {
    const context = canvas.current?.getContext("2d");
    painter.current = context ? new FlamePainter(context, palette) : undefined;
  }, [palette]);
  useLayoutEffect(() => painter.current?.paint(scene), [scene, palette]);

  return <canvas ref={canvas} style={{ width: scene.width, height: scene.height }} />;
}

function scrollToRow(scroller: HTMLElement, row: number): void {
  const lowest = (row + 1) * ROW_HEIGHT - scroller.clientHeight;
  scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, lowest), row * ROW_HEIGHT);
}
