import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { type Point, usePage } from "../../hooks/usePage";
import { useSize } from "../../hooks/useSize";
import { type Box, boxAt, boxesInView, type Layout, ROW_HEIGHT } from "../../model/layout";
import { type Frame, NO_NODE } from "../../model/tree";
import { FlamePainter, type Look, type Scene } from "../../render/flame";
import { Tooltip } from "../parts/Tooltip";
import { BoxText, boxStyle } from "./BoxText";

interface Props {
  label: string;
  /** The graph is laid out again only when this is another function, or the width changes. */
  layOut: (width: number) => Layout;
  look: Look;
  /** The row to scroll to, whenever it changes. */
  topRow?: number;
  selected: number;
  selectedRow: number | undefined;
  frameOf: (node: number) => Frame | undefined;
  tooltip: (box: Box) => ComponentChildren;
  onSelect: (node: number) => void;
  onOpen: (box: Box) => void;
}

/** The canvas is only as large as the window. It sticks in place while a sheet as tall as the graph scrolls by. */
export function BoxGraph(props: Props) {
  const { layOut, look, topRow = 0, selected, selectedRow } = props;
  const { openMenu } = usePage();
  const id = useId();
  const scroller = useRef<HTMLDivElement>(null);
  const { width, height } = useSize(scroller);
  const [scrollTop, setScrollTop] = useState(0);
  const [pointer, setPointer] = useState<Point>();

  const layout = useMemo(() => layOut(width), [layOut, width]);
  const scene = useMemo(
    (): Scene => ({ boxes: boxesInView(layout, scrollTop, height), look, scrollTop, width, height }),
    [layout, look, scrollTop, width, height],
  );
  const text = useMemo(() => <BoxText id={id} scene={scene} selected={selected} />, [id, scene, selected]);

  // These follow rows and not nodes, so that an update never takes the scroll bar from the viewer.
  useLayoutEffect(() => scroller.current?.scrollTo({ top: topRow * ROW_HEIGHT }), [topRow, width === 0]);
  useLayoutEffect(() => {
    if (scroller.current !== null && selectedRow !== undefined) {
      scrollToRow(scroller.current, selectedRow);
    }
  }, [selectedRow, width === 0]);

  function boxUnder({ clientX, clientY }: Point): Box | undefined {
    const origin = scroller.current?.getBoundingClientRect();
    return origin && boxAt(scene.boxes, clientX - origin.left, clientY - origin.top + scrollTop);
  }

  function open(event: MouseEvent) {
    const box = boxUnder(event);
    if (box !== undefined) {
      props.onOpen(box);
    }
  }

  function showMenu(event: MouseEvent) {
    // The menu key points at nothing, and means the selection.
    const node = (event.button === 2 || event.ctrlKey ? boxUnder(event)?.node : selected) ?? NO_NODE;
    const frame = node === NO_NODE ? undefined : props.frameOf(node);
    if (frame !== undefined && frame.kind !== "root" && openMenu !== undefined) {
      event.preventDefault();
      setPointer(undefined);
      props.onSelect(node);
      openMenu(frame, event);
    }
  }

  // The pointer is kept rather than the node, since an update may slide another box under it.
  const hovered = pointer && boxUnder(pointer);
  const selectedBox = scene.boxes.find((box) => box.node === selected && !box.isRest);

  return (
    <>
      {/* biome-ignore lint/a11y/useKeyWithClickEvents: the keys are bound for the whole page. */}
      <div
        class="flame"
        ref={scroller}
        role="tree"
        aria-label={props.label}
        aria-activedescendant={selectedBox && `${id}-${selected}`}
        tabIndex={0}
        onScroll={(event) => setScrollTop(event.currentTarget.scrollTop)}
        onPointerMove={({ clientX, clientY }) => setPointer({ clientX, clientY })}
        onPointerLeave={() => setPointer(undefined)}
        onClick={(event) => props.onSelect(boxUnder(event)?.node ?? NO_NODE)}
        onDblClick={open}
        onContextMenu={showMenu}
      >
        <div class="sheet" style={{ height: Math.max(layout.height, height), cursor: hovered ? "pointer" : "" }}>
          <BoxCanvas scene={scene} />
          {text}
          {hovered && <div class="outline" style={boxStyle(hovered)} />}
          {selectedBox && <div class="outline selected" style={boxStyle(selectedBox)} />}
        </div>
      </div>
      {pointer && hovered && <Tooltip at={pointer}>{props.tooltip(hovered)}</Tooltip>}
    </>
  );
}

function BoxCanvas({ scene }: { scene: Scene }) {
  const { palette } = usePage();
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
