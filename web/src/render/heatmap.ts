import { CELLS_PER_SECOND, type Heatmap } from "../model/heatmap";
import { prepareCanvas, snapper } from "./canvas";
import { heatColour, type Palette } from "./palette";

const SHADES = 24;
/** Smaller cells would be mostly gap. */
const MIN_GAPPED_SIZE = 6;

export function paintHeatmap(
  context: CanvasRenderingContext2D,
  heatmap: Heatmap,
  { width, height }: { width: number; height: number },
  palette: Palette,
): void {
  const snap = snapper();
  const devicePixel = 1 / devicePixelRatio;
  const colours = Array.from({ length: SHADES + 1 }, (_, shade) => heatColour(shade / SHADES, palette));
  const [cellWidth, cellHeight] = [width / heatmap.columns, height / CELLS_PER_SECOND];
  const gap = Math.min(cellWidth, cellHeight) >= MIN_GAPPED_SIZE ? snap(1) : 0;
  prepareCanvas(context, width, height);

  heatmap.cells.forEach((weight, cell) => {
    if (weight > 0) {
      const [column, row] = [Math.floor(cell / CELLS_PER_SECOND), cell % CELLS_PER_SECOND];
      const [left, top] = [snap(column * cellWidth), snap(row * cellHeight)];
      const [right, bottom] = [snap((column + 1) * cellWidth), snap((row + 1) * cellHeight)];
      context.fillStyle = colours[Math.round(Math.min(1, weight / heatmap.ceiling) * SHADES)] ?? palette.bar;
      context.fillRect(left, top, Math.max(right - left - gap, devicePixel), bottom - top - gap);
    }
  });
}
