/** Controls, and the marks that reorder text: with those, one name could pose as another. */
const INVISIBLE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

/** Spells out the characters that would hide or move the text around them. */
export function printable(text: string): string {
  return text.replace(INVISIBLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** With fewer characters than this, a shortened name is noise. */
const MIN_KEPT = 3;

/** Shortens `text` in the middle until it fits `width`, or gives "". The ends of a name say the most. */
export function shorten(text: string, width: number, measure: (character: string) => number): string {
  const characters = [...text];
  const widths = characters.map(measure);
  if (widths.reduce((sum, each) => sum + each, 0) <= width) {
    return text;
  }

  let room = width - measure("…");
  let head = 0;
  let tail = 0;
  while (true) {
    const takesHead = head <= tail;
    room -= widths.at(takesHead ? head : -tail - 1) ?? Number.POSITIVE_INFINITY;
    if (room < 0) {
      break;
    }
    if (takesHead) {
      head++;
    } else {
      tail++;
    }
  }
  return head + tail < MIN_KEPT ? "" : `${characters.slice(0, head).join("")}…${characters.slice(-tail).join("")}`;
}

/** Cuts `text` at an offset into its UTF-8 bytes, which is how the server counts. */
export function splitAtByte(text: string, offset: number): [before: string, after: string] {
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(Math.max(0, Math.min(offset, text.length * 3))));
  return [text.slice(0, read), text.slice(read)];
}
