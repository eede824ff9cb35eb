import { useMemo } from "preact/hooks";
import { formatShare } from "../model/format";
import { weighModules } from "../model/modules";
import { ROOT, type Tree } from "../model/tree";
import type { Palette } from "../render/palette";
import { Swatch } from "./Swatch";

const LISTED_MODULES = 4;

/** The key to the graph's colours, with the modules that spend the most in their own code. */
export function ModulePanel({ tree, zoom, palette }: { tree: Tree; zoom: number; palette: Palette }) {
  const modules = useMemo(() => weighModules(tree, zoom).slice(0, LISTED_MODULES), [tree, zoom]);
  // What the server left out belongs to modules too, but nothing here says to which.
  const isCut = useMemo(() => tree.isCut(), [tree]);

  return (
    <section aria-label="Modules">
      <h2 class="clipped">Self by module{zoom !== ROOT && ", in the zoom"}</h2>
      <table class="figures">
        <tbody>
          {modules.map(({ name, frame, weight }) => (
            <tr key={name}>
              <th scope="row" class="clipped" title={name}>
                <Swatch frame={frame} palette={palette} />
                {name}
              </th>
              <td>
                {isCut && "≥ "}
                {formatShare(weight, tree.total(zoom))}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}
