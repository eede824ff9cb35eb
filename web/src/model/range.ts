/** A range as the user gave it: each end is Unix seconds, RFC 3339, `now` or `now-1h`. */
export interface Range {
  from: string;
  until: string;
}

/** A range as the server resolved it, in Unix seconds. */
export interface Span {
  from: number;
  until: number;
}

export const DEFAULT_RANGE: Range = { from: "now-15m", until: "now" };
export const LONGEST_RANGE: Range = { from: "now-30d", until: "now" };

export const PRESETS = [
  { from: "now-1m", label: "Last minute", seconds: 60 },
  { from: "now-5m", label: "Last 5 minutes", seconds: 300 },
  { from: "now-15m", label: "Last 15 minutes", seconds: 900 },
  { from: "now-1h", label: "Last hour", seconds: 3600 },
  { from: "now-6h", label: "Last 6 hours", seconds: 6 * 3600 },
  { from: "now-24h", label: "Last 24 hours", seconds: 86400 },
  { from: "now-7d", label: "Last 7 days", seconds: 7 * 86400 },
  { from: "now-30d", label: "Last 30 days", seconds: 30 * 86400 },
] as const;

/** Whether the range moves along with the clock. */
export function followsNow(range: Range): boolean {
  return range.until.startsWith("now");
}

/** To the microsecond, which is as fine as the server counts. */
export function rangeOf(span: Span): Range {
  const format = (seconds: number) => String(Number(seconds.toFixed(6)));
  return { from: format(span.from), until: format(span.until) };
}

/** The whole steps that a drag from `start` to `end` touches, in a timeline over `span`. */
export function snapToSteps(span: Span, step: number, start: number, end: number): Span {
  const first = Math.max(0, Math.floor((start - span.from) / step));
  const last = Math.max(first + 1, Math.ceil((Math.min(end, span.until) - span.from) / step));
  return { from: span.from + first * step, until: span.from + last * step };
}

/** Three times as much time around `span`. Once that reaches the present, it follows the clock again. */
export function widen(span: Span, now: number): Range {
  const length = span.until - span.from;
  const from = Math.max(0, span.from - length);
  if (span.until + length < now) {
    return rangeOf({ from, until: span.until + length });
  }
  const preset = PRESETS.find(({ seconds }) => seconds >= now - from);
  return { from: preset?.from ?? String(from), until: "now" };
}

const DAY = new Intl.DateTimeFormat("en-US", { month: "short", day: "numeric" });
const CLOCK = new Intl.DateTimeFormat("en-US", { timeStyle: "medium", hourCycle: "h23" });

function formatTime(seconds: number): { day: string; clock: string } {
  const date = new Date(Math.round(seconds * 1000));
  if (Number.isNaN(date.getTime())) {
    return { day: "", clock: String(seconds) };
  }
  const fraction = date.getMilliseconds() === 0 ? "" : `.${String(date.getMilliseconds()).padStart(3, "0")}`;
  return { day: `${DAY.format(date)}, `, clock: CLOCK.format(date) + fraction };
}

export function describeClock(seconds: number): string {
  return formatTime(seconds).clock;
}

/** In the viewer's time zone: "Mar 3, 14:02:10 – 14:07:10". */
export function describeSpan(span: Span): string {
  const from = formatTime(span.from);
  const until = formatTime(span.until);
  return `${from.day}${from.clock} – ${until.day === from.day ? "" : until.day}${until.clock}`;
}

export function describeRange(range: Range): string {
  const isSeconds = (time: string) => /^\d+(\.\d+)?$/.test(time);
  if (isSeconds(range.from) && isSeconds(range.until)) {
    return describeSpan({ from: Number(range.from), until: Number(range.until) });
  }
  const preset = PRESETS.find(({ from }) => from === range.from && range.until === "now");
  return preset?.label ?? `${range.from} – ${range.until}`;
}
