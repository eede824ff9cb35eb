import { useRef } from "preact/hooks";
import { useSize } from "../../hooks/useSize";
import { describeClock, type Span } from "../../model/range";
import { ticksIn } from "../../model/sequence";

const TICK_SPACE = 110;

export function TimeAxis({ span }: { span: Span }) {
  const axis = useRef<HTMLDivElement>(null);
  const { width } = useSize(axis);

  return (
    <div class="time-axis muted" ref={axis} aria-hidden="true">
      {ticksIn(span, width / TICK_SPACE).map((time) => (
        <span key={time} style={{ left: ((time - span.from) / (span.until - span.from)) * width }}>
          {describeClock(time)}
        </span>
      ))}
    </div>
  );
}
