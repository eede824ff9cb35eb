/** Sizes and clears a canvas, to be drawn on in CSS pixels. */
export function prepareCanvas(context: CanvasRenderingContext2D, width: number, height: number): void {
  const { canvas } = context;
  const deviceWidth = Math.round(width * devicePixelRatio);
  const deviceHeight = Math.round(height * devicePixelRatio);
  if (canvas.width !== deviceWidth || canvas.height !== deviceHeight) {
    canvas.width = deviceWidth;
    canvas.height = deviceHeight;
  }
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width + 1, height + 1);
}

/** Moves a length to the nearest edge between device pixels. */
export type Snap = (length: number) => number;

/** For one drawing. Reading the ratio from the window for every edge would cost more than the drawing itself. */
export function snapper(): Snap {
  const ratio = devicePixelRatio;
  return (length) => Math.round(length * ratio) / ratio;
}
