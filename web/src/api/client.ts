import type { Question } from "../model/profile";
import {
  ApiError,
  decodeProfile,
  decodeServiceNames,
  decodeStatus,
  decodeTimeline,
  decodeTypeNames,
  readAnswer,
} from "./answers";
import type { Fields } from "./json";

/** A GET route and the way to read its answer. */
export interface Route<T> {
  path: string;
  decode: (answer: Fields) => T;
}

export const routes = {
  status: { path: "status", decode: decodeStatus },
  services: { path: "services", decode: decodeServiceNames },
  types: { path: "types", decode: decodeTypeNames },
  timeline: { path: "timeline", decode: decodeTimeline },
  tree: { path: "tree", decode: decodeProfile },
};

/** Relative to the page, which may be served under a path prefix. Empty parameters are left to their defaults. */
export function apiUrl(path: string, parameters: Partial<Question>): string {
  const url = new URL(`api/v1/${path}`, document.baseURI);
  for (const [name, value] of Object.entries(parameters)) {
    if (value !== "") {
      url.searchParams.set(name, value);
    }
  }
  return url.href;
}

export async function get<T>(url: string, decode: (answer: Fields) => T, signal: AbortSignal): Promise<T> {
  let response: Response;
  let text: string;
  try {
    response = await fetch(url, { signal, cache: "no-store" });
    text = await response.text();
  } catch {
    throw new ApiError({ message: "cannot reach the server" });
  }
  return readAnswer(text, decode, response.status);
}
