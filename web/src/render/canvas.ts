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

/** The nearest edge between device pixels. */
export function snap(length: number): number {
  return Math.round(length * devicePixelRatio) / devicePixelRatio;
}
