import type { Failure } from "../model/load";
import { printable } from "../model/text";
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
