/** Turns the server's JSON into the model. Nothing past this file checks a shape again. */
import type { Failure } from "../model/load";
import type { Profile, ProfileType, ServerStatus, Timeline } from "../model/profile";
import type { Span } from "../model/range";
import { printable } from "../model/text";
import { type Frame, Tree } from "../model/tree";
import { Fields } from "./json";

export class ApiError extends Error {
  constructor(
    readonly failure: Failure,
    /** Whether asking the same again is pointless. */
    readonly isFinal = false,
  ) {
    super(failure.message);
  }
}

export function failureOf(error: unknown): Failure {
  return error instanceof ApiError ? error.failure : { message: String(error) };
}

/** Reads an answer with `decode`. Throws an ApiError if it is the server's error, or makes no sense. */
export function readAnswer<T>(text: string, decode: (answer: Fields) => T, status = 200): T {
  let failure: Failure;
  try {
    const answer = new Fields(JSON.parse(text));
    if (status < 400 && !answer.has("error")) {
      return decode(answer);
    }
    failure = decodeFailure(answer.object("error"));
  } catch (error) {
    const cause = error instanceof Error ? error.message : String(error);
    const message = status < 400 ? `cannot read the server's answer: ${cause}` : `the server answered HTTP ${status}`;
    failure = { message };
  }
  throw new ApiError(failure, status === 400);
}

function decodeFailure(error: Fields): Failure {
  return {
    message: printable(error.string("message")),
    parameter: error.has("parameter") ? error.string("parameter") : undefined,
    position: error.has("position") ? error.number("position") : undefined,
  };
}

export function decodeStatus(answer: Fields): ServerStatus {
  return { version: answer.string("version"), ingest: answer.string("ingest") };
}

export function decodeServiceNames(answer: Fields): string[] {
  return answer.objects("services").map((service) => service.string("name"));
}

export function decodeTypeNames(answer: Fields): string[] {
  return answer.objects("types").map((type) => type.string("name"));
}

export function decodeTimeline(answer: Fields): Timeline {
  return {
    type: decodeType(answer),
    span: { from: answer.number("start"), until: answer.number("until") },
    step: answer.number("step"),
    values: answer.numbers("values"),
  };
}

export function decodeProfile(answer: Fields): Profile {
  const quality = answer.object("quality");
  const nodes = answer.object("nodes");
  return {
    type: decodeType(answer),
    span: decodeSpan(answer),
    total: answer.number("total"),
    samples: answer.number("samples"),
    quality: {
      lost: quality.number("lost"),
      truncated: quality.number("truncated"),
      unnamed: quality.number("unnamed"),
      overBudget: quality.number("over_budget"),
    },
    warnings: answer.objects("warnings").map((warning) => printable(warning.string("message"))),
    tree: new Tree(answer.objects("frames").map(decodeFrame), {
      parent: nodes.numbers("parent"),
      frame: nodes.numbers("frame"),
      self: nodes.numbers("self"),
      total: nodes.numbers("total"),
      samples: nodes.numbers("samples"),
    }),
  };
}

function decodeFrame(frame: Fields): Frame {
  return {
    id: frame.string("id"),
    name: printable(frame.string("name")),
    module: printable(frame.string("module")),
    kind: frame.string("kind"),
    symbol: frame.has("symbol") ? printable(frame.string("symbol")) : undefined,
  };
}

function decodeType(answer: Fields): ProfileType {
  return { name: answer.string("type"), unit: answer.string("unit") };
}

function decodeSpan(answer: Fields): Span {
  return { from: answer.number("from"), until: answer.number("until") };
}
