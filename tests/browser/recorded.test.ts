/** Every view, on profiles that are recorded once. Node runs each test file apart, so the cases are gathered here. */
import { after, before, describe } from "node:test";
import { whyPerfIsDenied } from "./binaries";
import { compareCases } from "./compare.cases";
import { flameGraphCases } from "./graph.cases";
import { pageCases } from "./page.cases";
import { Recording } from "./recording";
import { tableCases } from "./tables.cases";
import { timeCases } from "./time.cases";

describe("recorded profiles", { skip: await whyPerfIsDenied() }, () => {
  const recording = new Recording();
  before(() => recording.start());
  after(() => recording.dispose());

  for (const cases of [tableCases, timeCases, compareCases, pageCases, flameGraphCases]) {
    cases(recording);
  }
});
