/** Each unit's multiples, smallest first. */
type Scale = readonly (readonly [size: number, suffix: string])[];

const TIME: Scale = [
  [1, " ns"],
  [1e3, " µs"],
  [1e6, " ms"],
  [1e9, " s"],
  [60e9, " min"],
  [3600e9, " h"],
  [86400e9, " d"],
];
const BYTES: Scale = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"].map((name, power) => [1024 ** power, ` ${name}`]);
const PLAIN: Scale = ["", "k", "M", "G", "T", "P", "E"].map((name, power) => [1000 ** power, name]);

function scaled(value: number, scale: Scale): string {
  // The margin moves 999.7 ms up to 1.00 s, where rounding alone would say 1000 ms.
  const [size, suffix] = scale.filter(([size]) => value >= size * 0.9995).at(-1) ?? scale[0] ?? [1, ""];
  const amount = value / size;
  if (amount > 0 && amount < 0.1) {
    return `${Number(amount.toPrecision(2))}${suffix}`;
  }
  const isWhole = size === 1 && Number.isInteger(amount);
  const decimals = isWhole || amount >= 99.95 ? 0 : amount >= 9.995 ? 1 : 2;
  return `${amount.toFixed(decimals)}${suffix}`;
}

/** A weight to three digits, with its unit. */
export function formatWeight(weight: number, unit: string): string {
  switch (unit) {
    case "nanoseconds":
      return weight === 0 ? "0 s" : scaled(weight, TIME);
    case "bytes":
      return scaled(weight, BYTES);
    case "cycles":
      return `${scaled(weight, PLAIN)} cycles`;
    default:
      return scaled(weight, PLAIN);
  }
}

/** A percentage that says 0% or 100% only when it is exactly that. */
export function formatShare(part: number, whole: number): string {
  if (part <= 0 || whole <= 0) {
    return "0%";
  }
  if (part >= whole) {
    return "100%";
  }
  const percent = (part / whole) * 100;
  if (percent < 0.01) {
    return "<0.01%";
  }
  return percent > 99.9 ? ">99.9%" : `${percent.toFixed(percent < 1 ? 2 : 1)}%`;
}

export function formatSeconds(seconds: number): string {
  return formatWeight(seconds * 1e9, "nanoseconds");
}

export function formatAge(seconds: number): string {
  if (seconds < 2) {
    return "just now";
  }
  return seconds < 60 ? `${Math.floor(seconds)} s ago` : `${formatSeconds(seconds).replace(/\.\d+/, "")} ago`;
}

export function formatCount(count: number, singular: string, plural = `${singular}s`): string {
  return `${count.toLocaleString("en-US")} ${count === 1 ? singular : plural}`;
}
