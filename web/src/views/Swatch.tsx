import type { Frame } from "../model/tree";
import { frameColour, type Palette } from "../render/palette";

export function Swatch({ frame, palette }: { frame: Frame; palette: Palette }) {
  return <span class="swatch" style={{ backgroundColor: frameColour(frame, palette) }} />;
}
