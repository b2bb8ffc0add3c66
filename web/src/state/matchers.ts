/** Writing label matchers. Reading them is the server's job. */

/** At the commas that are not in quotes. The last part may be half typed. */
export function splitMatchers(text: string): string[] {
  const parts = [""];
  for (const [piece] of text.matchAll(/"(?:\\.?|[^"\\])*"?|[^",]+|,/g))
    if (piece === ",") parts.push("");
    else parts.push(parts.pop()! + piece);
  return parts;
}

const quote = (value: string) => `"${value.replace(/["\\]/g, "\\$&")}"`;

export function matchersOf(text: string): { key: string; text: string }[] {
  const parts = splitMatchers(text.replace(/^\s*\{(.*)\}\s*$/, "$1")).map((part) => part.trim());
  return parts.filter(Boolean).map((part) => ({ key: /^"?([\w.-]*)/.exec(part)![1]!, text: part }));
}

export function withoutLabels(text: string, keys: readonly string[]): string {
  return matchersOf(text)
    .filter(({ key }) => !keys.includes(key))
    .map((matcher) => matcher.text)
    .join(",");
}

/** Puts `key="value"` in place of whatever the text says of that key, or adds `key!="value"` to it. */
export function withLabel(text: string, key: string, value: string, operator: "=" | "!=" = "="): string {
  const others = withoutLabels(text, operator === "=" ? [key] : []);
  return (others && `${others},`) + key + operator + quote(value);
}

/** The matcher that is being typed at the end of a text. */
export interface PartialMatcher {
  /** All that a completion keeps. */
  kept: string;
  /** Set once the key and its operator are there, and so a value is wanted. */
  key: string | null;
  word: string;
}

/** Null where there is nothing to complete: in a pattern, or after a closing quote. */
export function partialMatcherAt(text: string): PartialMatcher | null {
  const last = splitMatchers(text).at(-1)!.trimStart();
  const before = text.slice(0, text.length - last.length);
  if (/^[\w.-]*$/.test(last)) return { kept: before, key: null, word: last };
  const [, key, operator, word] = /^([\w.-]+)\s*(!?=)\s*(?!~)"?([^"]*)$/.exec(last) ?? [];
  return key ? { kept: before + key + operator!, key, word: word! } : null;
}

export function complete({ kept, key }: PartialMatcher, choice: string): string {
  return key === null ? `${kept}${choice}=` : kept + quote(choice);
}
