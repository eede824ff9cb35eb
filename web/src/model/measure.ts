import { formatSeconds, formatWeight } from "./format";
import type { Timeline } from "./profile";

/** How a timeline's weights are plotted. */
export interface Measure {
  title: string;
  /** A weight is divided by this. */
  divisor: number;
  format: (value: number) => string;
}

/** CPU time reads best as busy cores, which does not change with the step. Other types are plotted as they come. */
export function measureOf({ type, step }: Timeline): Measure {
  if (type.name === "cpu" && type.unit === "nanoseconds") {
    return { title: "CPU cores", divisor: step * 1e9, format: (cores) => String(Number(cores.toPrecision(3))) };
  }
  return {
    title: type.name === "" ? "Timeline" : `${type.name} in steps of ${formatSeconds(step)}`,
    divisor: 1,
    format: (weight) => formatWeight(weight, type.unit),
  };
}
