import { formatShare } from "../model/format";
import { type Box, ROW_HEIGHT } from "../model/layout";
import type { Matches } from "../model/search";
import { shorten } from "../model/text";
import { type Frame, ROOT, type Tree } from "../model/tree";
import { frameColour, type Palette } from "./palette";

/** One window onto a flame graph. Lengths are in CSS pixels. */
export interface Scene {
  tree: Tree;
  boxes: readonly Box[];
  zoom: number;
  matches: Matches | undefined;
  scrollTop: number;
  width: number;
  height: number;
}

const FONT_SIZE = 12;
const PADDING = 5;
const CORNER_RADIUS = 2;
const MIN_LABELLED_WIDTH = 30;
/** A box narrower than this would be mostly gap. */
const MIN_GAPPED_WIDTH = 3;
/** Names draw on few characters. The bound is for those that try not to. */
const MAX_CACHED_WIDTHS = 4096;

/** Opacity for the callers of the zoomed function, and for what a search did not find. */
const FADED_BOX = 0.3;
const FADED_LABEL = 0.7;

export class FlamePainter {
  readonly #context: CanvasRenderingContext2D;
  readonly #palette: Palette;
  readonly #characterWidths = new Map<string, number>();

  constructor(context: CanvasRenderingContext2D, palette: Palette) {
    this.#context = context;
    this.#palette = palette;
  }

  paint(scene: Scene): void {
    this.#prepare(scene);
    const colours = new Map<Frame, string>();

    for (const box of scene.boxes) {
      const frame = scene.tree.frame(box.node);
      const colour = colours.get(frame) ?? frameColour(frame, this.#palette);
      colours.set(frame, colour);

      const isFaded = scene.matches === undefined ? box.node < scene.zoom : !scene.matches.nodes.has(box.node);
      this.#context.globalAlpha = isFaded ? FADED_BOX : 1;
      this.#paintBox(box, box.y - scene.scrollTop, colour);
      if (box.width >= MIN_LABELLED_WIDTH) {
        this.#context.globalAlpha = isFaded ? FADED_LABEL : 1;
        this.#paintLabel(box, scene);
      }
    }
  }

  #prepare({ width, height }: Scene): void {
    const context = this.#context;
    const { canvas } = context;
    const deviceWidth = Math.round(width * devicePixelRatio);
    const deviceHeight = Math.round(height * devicePixelRatio);
    if (canvas.width !== deviceWidth || canvas.height !== deviceHeight) {
      canvas.width = deviceWidth;
      canvas.height = deviceHeight;
    }
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, width + 1, height + 1);
    context.font = `${FONT_SIZE}px ${this.#palette.fontFamily}`;
    context.fontKerning = "none"; // A name is then as wide as the sum of its characters.
  }

  #paintBox(box: Box, y: number, colour: string): void {
    const context = this.#context;
    const left = snap(box.x);
    const top = snap(y);
    const width = snap(box.x + box.width) - left;
    const height = snap(y + ROW_HEIGHT) - top - snap(1);

    context.fillStyle = colour;
    if (width < MIN_GAPPED_WIDTH) {
      context.fillRect(left, top, width, height);
      return;
    }
    context.beginPath();
    context.roundRect(left, top, width - snap(1), height, CORNER_RADIUS);
    context.fill();
  }

  /** The name, and the share of the whole profile where there is room for both. */
  #paintLabel(box: Box, { tree, scrollTop }: Scene): void {
    const context = this.#context;
    const { name } = tree.frame(box.node);
    const room = box.width - 2 * PADDING;
    const baseline = snap(box.y - scrollTop + (ROW_HEIGHT + FONT_SIZE) / 2 - 2);
    const label = shorten(name, room, this.#measure);

    context.fillStyle = this.#palette.frameText;
    context.fillText(label, snap(box.x + PADDING), baseline, room);
    if (label !== name) {
      return;
    }

    const share = formatShare(tree.total(box.node), tree.total(ROOT));
    const shareWidth = this.#widthOf(share);
    if (this.#widthOf(name) + 3 * PADDING + shareWidth <= room) {
      context.globalAlpha *= FADED_LABEL;
      context.fillText(share, snap(box.x + PADDING + room - shareWidth - 1), baseline);
    }
  }

  #widthOf(text: string): number {
    return [...text].reduce((width, character) => width + this.#measure(character), 0);
  }

  readonly #measure = (character: string): number => {
    let width = this.#characterWidths.get(character);
    if (width === undefined) {
      width = this.#context.measureText(character).width;
      if (this.#characterWidths.size < MAX_CACHED_WIDTHS) {
        this.#characterWidths.set(character, width);
      }
    }
    return width;
  };
}

/** The nearest edge between device pixels. */
function snap(length: number): number {
  return Math.round(length * devicePixelRatio) / devicePixelRatio;
}
