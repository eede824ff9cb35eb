import type { Focus } from "../hooks/useFocus";
import { ROOT, type Tree } from "../model/tree";

/** The graph shows every caller anyway, so the trail keeps only its root and its end. */
const LAST_CRUMBS = 3;

export function Breadcrumbs({ tree, focus }: { tree: Tree; focus: Focus }) {
  if (focus.zoom === ROOT && !focus.isZoomMissing) {
    return null;
  }
  const trail = tree.lineage(focus.zoom).slice(1);

  return (
    <nav class="breadcrumbs" aria-label="Zoom">
      <button type="button" onClick={() => focus.zoomTo(ROOT)}>
        Reset zoom
      </button>
      {trail.length > LAST_CRUMBS && <span class="crumb muted">…</span>}
      {trail.slice(-LAST_CRUMBS).map((node) => (
        <span class="crumb" key={tree.depth(node)}>
          <button type="button" class="quiet" aria-current={node === focus.zoom} onClick={() => focus.zoomTo(node)}>
            <span class="clipped">{tree.frame(node).name}</span>
          </button>
        </span>
      ))}
    </nav>
  );
}
