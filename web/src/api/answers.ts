/** Turns the answers that split, order and compare profiles into the model. */
import { groupTitle } from "../model/breakdown";
import { type Diff, diffTrees, type Side } from "../model/diff";
import type { Breakdown, Group, Layer, Timeline } from "../model/profile";
import { callsOf, type Sequence } from "../model/sequence";
import { printable } from "../model/text";
import type { Fields } from "./json";
import { decodeAmounts, decodeFrame, decodeSummary, decodeType } from "./profiles";

function decodeGroup(group: Fields): Group {
  return {
    name: printable(group.string("name")),
    detail: group.has("detail") ? printable(group.string("detail")) : "",
    total: group.number("total"),
    narrowing: group.string(group.has("matcher") ? "matcher" : "transform"),
  };
}

export function decodeBreakdown(answer: Fields): Breakdown {
  return {
    ...decodeSummary(answer),
    by: answer.string("by"),
    groupCount: answer.number("group_count"),
    groups: answer.objects("groups").map(decodeGroup),
    otherTotal: answer.object("other").number("total"),
  };
}

function decodeLayers(answer: Fields): Layer[] {
  if (answer.has("function")) {
    const self = answer.object("function").numbers("self");
    const total = answer.object("function").numbers("total");
    return [
      { name: "Self", values: self },
      { name: "Callees", values: total.map((weight, index) => weight - (self[index] ?? 0)) },
    ];
  }
  if (!answer.has("groups")) {
    return [];
  }

  // By name, so that a group keeps its place and colour when another overtakes it.
  const layers: Layer[] = answer.objects("groups").map((fields) => {
    const group = decodeGroup(fields);
    return {
      name: groupTitle(group, answer.string("by")),
      narrowing: group.narrowing,
      values: fields.numbers("values"),
    };
  });
  layers.sort((a, b) => a.name.localeCompare(b.name, "en"));
  const other = answer.object("other");
  return other.number("total") > 0
    ? [...layers, { name: "Others", values: other.numbers("values"), isRest: true }]
    : layers;
}

export function decodeTimeline(answer: Fields): Timeline {
  const { type, span, warnings } = decodeSummary(answer);
  return {
    type,
    span: { from: answer.number("start"), until: span.until },
    step: answer.number("step"),
    values: answer.numbers("values"),
    layers: decodeLayers(answer),
    functionName: answer.has("function") ? printable(answer.object("function").string("name")) : undefined,
    warnings,
  };
}

export function decodeSequence(answer: Fields): Sequence {
  const summary = decodeSummary(answer);
  const [nodes, events] = [answer.object("nodes"), answer.object("events")];
  const samples = {
    frames: answer.objects("frames").map(decodeFrame),
    parent: nodes.numbers("parent"),
    frame: nodes.numbers("frame"),
    time: events.numbers("time"),
    node: events.numbers("node"),
    weight: events.numbers("weight"),
  };
  const calls = callsOf(samples, summary.type.unit === "nanoseconds");
  const extent = { from: calls[0]?.from ?? 0, until: samples.time.at(-1) ?? 0 };
  return {
    ...summary,
    calls,
    extent: extent.from < extent.until && calls.length > 0 ? extent : summary.span,
    depth: calls.reduce((deepest, call) => Math.max(deepest, call.depth + 1), 0),
    isCut: answer.flag("is_cut"),
  };
}

function decodeSide(side: Fields): Side {
  return { ...decodeAmounts(side), scale: side.number("scale") };
}

export function decodeDiff(answer: Fields): Diff {
  const [base, target] = [decodeSide(answer.object("base")), decodeSide(answer.object("target"))];
  const [noise, nodes] = [answer.object("noise"), answer.object("nodes")];
  const parent = nodes.numbers("parent");
  const shape = { parent, frame: nodes.numbers("frame"), samples: parent.map(() => 0) };
  const decodeChange = (change: Fields, column: string) => ({
    base: change.object("base").number(column) * base.scale,
    target: change.object("target").number(column) * target.scale,
    isSignificant: change.flag(`${column}_significant`),
  });

  return {
    type: decodeType(answer),
    normalize: answer.string("normalize"),
    base,
    target,
    unjudged: noise.flag("judged") ? undefined : printable(noise.string("reason")),
    functionCount: answer.number("function_count"),
    significantCount: answer.number("significant_count"),
    functions: answer.objects("functions").map((change) => ({
      frame: decodeFrame(change),
      self: decodeChange(change, "self"),
      total: decodeChange(change, "total"),
    })),
    root: answer.number("root"),
    ...diffTrees(
      answer.objects("frames").map(decodeFrame),
      { ...shape, self: nodes.numbers("base_self"), total: nodes.numbers("base_total") },
      { ...shape, self: nodes.numbers("self"), total: nodes.numbers("total") },
    ),
  };
}
