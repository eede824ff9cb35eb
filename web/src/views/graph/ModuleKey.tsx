import { useMemo } from "preact/hooks";
import { formatShare } from "../../model/format";
import { weighModules } from "../../model/modules";
import type { Profile } from "../../model/profile";
import { Swatch } from "../parts/Swatch";

const LISTED_MODULES = 6;

/** The key to the graph's colours, with the modules that spend the most in their own code. */
export function ModuleKey({ profile: { tree, inverted }, zoom }: { profile: Profile; zoom: number }) {
  const modules = useMemo(() => weighModules(tree, zoom, inverted).slice(0, LISTED_MODULES), [tree, zoom, inverted]);
  // What the server left out belongs to modules too, but nothing here says to which.
  const isCut = useMemo(() => (inverted ? tree.omitted(zoom) > 0 : tree.isCut(zoom)), [tree, zoom, inverted]);

  return (
    <ul class="legend" aria-label="Self by module">
      {modules.map(({ name, frame, weight }) => (
        <li key={name}>
          <Swatch frame={frame} />
          <span class="clipped">{name}</span>
          <span class="muted">
            {isCut && "≥"}
            {formatShare(weight, tree.total(zoom))}
          </span>
        </li>
      ))}
    </ul>
  );
}
