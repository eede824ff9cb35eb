/** Why a request failed. `position` is a byte offset into the value of `parameter`. */
export interface Failure {
  message: string;
  parameter?: string;
  position?: number;
}

export type Load<T> =
  | { kind: "loading"; previous?: T } // The last answer stays on screen, so a refresh never blinks.
  | { kind: "failed"; failure: Failure }
  | { kind: "ready"; value: T };

/** What there is to show, fresh or not. */
export function shownValue<T>(load: Load<T>): T | undefined {
  switch (load.kind) {
    case "ready":
      return load.value;
    case "loading":
      return load.previous;
    case "failed":
      return undefined;
  }
}

export function reloading<T>(load: Load<T>): Load<T> {
  return { kind: "loading", previous: shownValue(load) };
}
