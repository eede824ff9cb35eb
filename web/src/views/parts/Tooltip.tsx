import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Point } from "../../hooks/usePage";

const POINTER_GAP = 16;
const EDGE_GAP = 8;

/** Floats beside the pointer, and stays inside the window. */
export function Tooltip({ at, children }: { at: Point; children: ComponentChildren }) {
  const ref = useRef<HTMLDivElement>(null);

  useLayoutEffect(() => {
    const tooltip = ref.current;
    if (tooltip === null) {
      return;
    }
    const left = Math.min(at.clientX + POINTER_GAP, innerWidth - tooltip.offsetWidth - EDGE_GAP);
    const below = at.clientY + POINTER_GAP;
    const fitsBelow = below + tooltip.offsetHeight + EDGE_GAP <= innerHeight;
    const top = fitsBelow ? below : at.clientY - POINTER_GAP - tooltip.offsetHeight;
    tooltip.style.translate = `${Math.round(Math.max(left, 0))}px ${Math.round(Math.max(top, 0))}px`;
  });

  return (
    <div class="tooltip" role="tooltip" ref={ref}>
      {children}
    </div>
  );
}
