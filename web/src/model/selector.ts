/** Just enough of the selector language to drive the service picker. The server is the judge of what is valid. */

interface Matcher {
  label: string;
  operator: string;
  /** As written: in quotes, with its escapes. */
  literal: string;
}

const MATCHER = /\s*([A-Za-z_][\w.]*)\s*(=~|!~|!=|=)\s*("(?:[^"\\]|\\.)*")\s*(?:,|$)/gsy;

function parse(query: string): Matcher[] | undefined {
  const body = query.trim().replace(/^\{(.*)\}$/s, "$1");
  const found = [...body.matchAll(MATCHER)];
  const parsedLength = found.reduce((length, [text]) => length + text.length, 0);
  if (body.slice(parsedLength).trim() !== "") {
    return undefined;
  }
  return found.map(([, label = "", operator = "", literal = ""]) => ({ label, operator, literal }));
}

function quote(value: string): string {
  return `"${value.replace(/["\\]/g, "\\$&")}"`;
}

function unquote(literal: string): string {
  return literal.slice(1, -1).replace(/\\(["\\])/g, "$1");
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
    matchers.unshift({ label: "service", operator: "=", literal: quote(service) });
  }
  const body = matchers.map(({ label, operator, literal }) => label + operator + literal).join(",");
  return body === "" ? "" : `{${body}}`;
}
