import { tintOf } from "../model/tint";
import type { Frame } from "../model/tree";

/** The theme's variables, for canvases, which CSS does not reach. */
export interface Palette {
  fontFamily: string;
  text: string;
  mutedText: string;
  grid: string;
  bar: string;
  frameText: string;
  frameLightness: number;
  frameChroma: number;
}

/** How far a function's lightness may stray from its module's. */
const SHADE_RANGE = 0.025;

export function readPalette(): Palette {
  const style = getComputedStyle(document.documentElement);
  const variable = (name: string) => style.getPropertyValue(name).trim();
  return {
    fontFamily: variable("--font"),
    text: variable("--text"),
    mutedText: variable("--text-muted"),
    grid: variable("--line"),
    bar: variable("--bar"),
    frameText: variable("--frame-text"),
    frameLightness: Number(variable("--frame-lightness")),
    frameChroma: Number(variable("--frame-chroma")),
  };
}

export function frameColour(frame: Frame, palette: Palette): string {
  const { hue, strength, shade } = tintOf(frame);
  const lightness = palette.frameLightness + shade * SHADE_RANGE;
  return `oklch(${lightness.toFixed(3)} ${(palette.frameChroma * strength).toFixed(3)} ${hue})`;
}
