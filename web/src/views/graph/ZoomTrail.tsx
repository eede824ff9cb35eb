import type { Focus } from "../../hooks/useFocus";
import { formatShare } from "../../model/format";
import { ROOT, type Tree } from "../../model/tree";

interface Props {
  tree: Tree;
  focus: Focus;
  isRefining: boolean;
  onMore: (() => void) | undefined;
}

/** The graph shows every caller anyway, so the trail keeps only its root and its end. */
const LAST_CRUMBS = 3;

export function ZoomTrail({ tree, focus, isRefining, onMore }: Props) {
  const { zoom, isZoomMissing } = focus;
  const trail = tree.lineage(zoom).slice(1);
  const omitted = isRefining ? 0 : tree.omitted(zoom);

  return (
    <>
      {(zoom !== ROOT || isZoomMissing) && (
        <nav class="breadcrumbs" aria-label="Zoom">
          <button type="button" class="quiet" onClick={() => focus.zoomTo(ROOT)}>
            Reset zoom
          </button>
          {trail.length > LAST_CRUMBS && <span class="crumb muted">…</span>}
          {trail.slice(-LAST_CRUMBS).map((node) => (
            <span class="crumb" key={tree.depth(node)}>
              <button type="button" class="quiet" aria-current={node === zoom} onClick={() => focus.zoomTo(node)}>
                <span class="clipped">{tree.frame(node).name}</span>
              </button>
            </span>
          ))}
        </nav>
      )}
      {isZoomMissing && !isRefining && (
        <p class="problem clipped" role="status">
          The zoomed function is not in this profile. This is its nearest caller.
        </p>
      )}
      {omitted > 0 && onMore && (
        <button type="button" class="quiet end" onClick={onMore}>
          Load the smallest {formatShare(omitted, tree.total(zoom))}
        </button>
      )}
    </>
  );
}
