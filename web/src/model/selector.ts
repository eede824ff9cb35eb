/** Just enough of the selector language to drive the service picker. The server is the judge of what is valid. */

interface Matcher {
  label: string;
  operator: string;
  /** As written: in quotes, with its escapes. */
  literal: string;
}

/** `api{...}` is short for `{service="api",...}`, and either part may be left out. */
const SELECTOR = /^([\w.-]*)\s*(?:\{(.*)\})?$/s;
const MATCHER = /\s*([\w.]+)\s*(=~|!~|!=|=)\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')\s*(?:,|$)/gsy;

function parse(query: string): Matcher[] | undefined {
  const [whole, service = "", body = ""] = SELECTOR.exec(query.trim()) ?? [];
  const found = [...body.matchAll(MATCHER)];
  const parsedLength = found.reduce((length, [text]) => length + text.length, 0);
  if (whole === undefined || body.slice(parsedLength).trim() !== "") {
    return undefined;
  }
  const matchers = found.map(([, label = "", operator = "", literal = ""]) => ({ label, operator, literal }));
  return service === "" ? matchers : [serviceMatcher(service), ...matchers];
}

function serviceMatcher(service: string): Matcher {
  return { label: "service", operator: "=", literal: quote(service) };
}

function quote(value: string): string {
  return `"${value.replace(/["\\]/g, "\\$&")}"`;
}

function unquote(literal: string): string {
  return literal.slice(1, -1).replace(literal.startsWith("'") ? /\\(['\\])/g : /\\(["\\])/g, "$1");
}

/** The one service that `query` asks for; "" if it takes all, and undefined if it is not as simple as that. */
export function serviceOf(query: string): string | undefined {
  const matchers = parse(query)?.filter(({ label }) => label === "service");
  if (matchers === undefined || matchers.length > 1) {
    return undefined;
  }
  const [matcher] = matchers;
  if (matcher === undefined) {
    return "";
  }
  return (matcher.operator === "=" && unquote(matcher.literal)) || undefined;
}

/** Points `query` at another service, or at all for "". Its other matchers stay. */
export function withService(query: string, service: string): string {
  const matchers = (parse(query) ?? []).filter(({ label }) => label !== "service");
  if (service !== "") {
    matchers.unshift(serviceMatcher(service));
  }
  const body = matchers.map(({ label, operator, literal }) => label + operator + literal).join(",");
  return body === "" ? "" : `{${body}}`;
}
