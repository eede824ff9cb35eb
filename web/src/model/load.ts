/** Why a request failed. `position` counts characters in the value of `parameter`. */
export interface Failure {
  message: string;
  parameter?: string;
  position?: number;
}

export type Load<T> =
  | { kind: "loading"; previous?: T } // The last answer stays on screen, so a refresh never blinks.
  | { kind: "failed"; failure: Failure; previous?: T } // Only an earlier answer to the same question is kept.
  | { kind: "ready"; value: T };

/** What there is to show, fresh or not. */
export function shownValue<T>(load: Load<T>): T | undefined {
  return load.kind === "ready" ? load.value : load.previous;
}

export function reloading<T>(load: Load<T>): Load<T> {
  return { kind: "loading", previous: shownValue(load) };
}
