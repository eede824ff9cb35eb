import { formatCount, formatShare, formatWeight } from "../model/format";
import { moduleName } from "../model/modules";
import type { Profile } from "../model/profile";
import { ROOT } from "../model/tree";
import type { Palette } from "../render/palette";
import { Swatch } from "./Swatch";

interface Props {
  profile: Profile;
  node: number;
  zoom: number;
  palette: Palette;
}

/** One box of the graph in words and numbers, for the tooltip and the selection. */
export function NodeSummary({ profile, node, zoom, palette }: Props) {
  const { tree, type, total } = profile;
  const frame = tree.frame(node);

  const facts = [node === ROOT ? "The whole profile" : moduleName(frame)];
  if (frame.module !== "" && frame.kind !== "native" && !frame.module.includes(frame.kind)) {
    facts.push(frame.kind);
  }
  if (tree.samples(node) > 0) {
    facts.push(formatCount(tree.samples(node), "sample"));
  }
  if (zoom !== ROOT && node !== zoom && tree.contains(zoom, node)) {
    facts.push(`${formatShare(tree.total(node), tree.total(zoom))} of the zoom`);
  }

  const weights: [label: string, weight: number][] = [
    ["Total", tree.total(node)],
    ["Self", tree.self(node)],
  ];
  if (tree.omitted(node) > 0) {
    weights.push(["Callees too small to show", tree.omitted(node)]);
  }

  return (
    <div class="summary">
      <p class="name" title={frame.symbol}>
        {frame.name}
      </p>
      <p class="muted clipped">
        <Swatch frame={frame} palette={palette} />
        {facts.join(" · ")}
      </p>
      <table class="figures">
        <tbody>
          {weights.map(([label, weight]) => (
            <tr key={label}>
              <th scope="row">{label}</th>
              <td>{formatWeight(weight, type.unit)}</td>
              <td>{formatShare(weight, total)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
