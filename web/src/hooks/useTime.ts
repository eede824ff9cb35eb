import { useEffect, useState } from "preact/hooks";

/** The time in Unix seconds, read anew at each interval while `isRunning` and the tab is shown. */
export function useClock(intervalMs: number, isRunning: boolean): number {
  const [now, setNow] = useState(() => Date.now() / 1000);
  useEffect(() => {
    const timer = isRunning ? setInterval(() => document.hidden || setNow(Date.now() / 1000), intervalMs) : undefined;
    return () => clearInterval(timer);
  }, [intervalMs, isRunning]);
  return now;
}

/** `value`, once it has stayed the same for a while. */
export function useSettled<T>(value: T, delayMs: number): T {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), delayMs);
    return () => clearTimeout(timer);
  }, [value, delayMs]);
  return settled;
}
