import type { Span } from "./range";
import type { Tree } from "./tree";

/** What every query takes, spelled as the API spells it. An empty `query` or `type` leaves the choice to the server. */
export interface Question {
  query: string;
  type: string;
  from: string;
  until: string;
}

export interface ProfileType {
  name: string;
  unit: string;
}

/** Parts of a profile's total weight that are not what they should be. */
export interface Quality {
  lost: number;
  truncated: number;
  unnamed: number;
  overBudget: number;
}

export interface Profile {
  type: ProfileType;
  span: Span;
  total: number;
  samples: number;
  quality: Quality;
  warnings: string[];
  tree: Tree;
}

/** Value `i` is the weight in the `step` seconds that begin at `span.from + i * step`. */
export interface Timeline {
  type: ProfileType;
  span: Span;
  step: number;
  values: number[];
}

export interface ServerStatus {
  version: string;
  ingest: string;
}
