/** What the user says about the files, and the server's advice in the terms of those fields. */

/** By the parameter of POST /profiles that each one sets. */
export const FIELDS = {
  service: { label: "Service", example: "" },
  labels: { label: "Labels", example: "such as version=1.4,env=prod" },
  metric: { label: "Metric", example: "such as wall" },
  unit: { label: "Unit", example: "such as ms or bytes" },
  rate: { label: "Rate", example: "samples a second" },
  aggregation: { label: "Aggregation", example: "sum, average or latest" },
  from: { label: "Start", example: "such as now-1h" },
  shift: { label: "Shift", example: "such as -1d" },
};
export type Field = keyof typeof FIELDS;

/** A field that has not been typed in is missing. */
export type Options = Partial<Record<Field, string>> & { token: string };
export const NO_OPTIONS: Options = { token: "" };

/** Empty for an agent's file, which names its own service. */
export function serviceOfFile(name: string): string {
  return name.endsWith(".ember") ? "" : (/[^.]+/.exec(name)?.[0] ?? "");
}

/** The words that all the files' names start with: "cpu" for cpu-1.pb.gz and cpu-2.pb.gz. */
export function suggestService(names: readonly string[]): string {
  const [first = [], ...others] = names.map((name) => serviceOfFile(name).split(/(?=[-_ ])/));
  const differs = first.findIndex((word, i) => others.some((words) => words[i] !== word));
  return first.slice(0, differs < 0 ? undefined : differs).join("");
}

const PARAMETER = new RegExp(`(?<= )(${Object.keys(FIELDS).join("|")})=([\\w,-]*\\w)?`, "g");

/** The server words its advice for the API and the command line. */
const REWORDINGS: readonly [RegExp, string][] = [
  [/^the body is empty.*/, "the file is empty"],
  [/^the body /, "the file "],
  [/ \(--\w+ \S+\)/, ""],
  [/; with curl .*/, "; if it is one line, end it with a line break"],
  [/; give it to emberline symbols.*/, ", not a profile"],
  [/; send it with emberline upload/, ", which this page cannot name; in a terminal, use emberline upload"],
  [/the server's --retention/, "the server"],
  [/, as a bearer token.*/, ""],
];

export function reword(message: string): string {
  const text = REWORDINGS.reduce((text, [pattern, words]) => text.replace(pattern, words), message);
  // What is in quotes comes from the file.
  return text.replace(/"[^"]*"|[^"]+/g, (part) =>
    part.startsWith('"')
      ? part
      : part.replace(PARAMETER, (_, field: Field, value?: string) =>
          value ? `“${FIELDS[field].label}” set to ${value}` : `“${FIELDS[field].label}”`,
        ),
  );
}
