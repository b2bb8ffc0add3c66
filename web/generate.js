// Usage: node generate.js OPENAPI_FILE [--types]
//
// Writes generated/replies.js, which the page imports as "#replies". For each JSON reply of the API, such as Top,
// it has a function decodeTop(body), which returns the reply or throws an Error that names the first wrong field.
// With --types it also writes their types, such as TopReply, and those of their parts. Only tsc needs these.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { parse } from "yaml";

const text = readFileSync(process.argv[2], "utf8");
const { paths, components } = parse(text);
const nameOf = (reference) => reference.split("/").pop();

const operations = Object.values(paths).flatMap(Object.values);
const responses = [...operations.map(({ responses }) => responses[200]), components.responses.Error];
const replies = new Set(
  responses.flatMap(({ content }) => content["application/json"]?.schema?.$ref ?? []).map(nameOf),
);

/** The Valibot expression for a schema. General validators of JSON Schema would add 10 to 20 kB to the page. */
function valibot(schema) {
  const { $ref, allOf, type, items, prefixItems, properties, required = [], pattern } = schema;
  if ($ref) return `make${nameOf($ref)}()`;
  if (allOf) return `v.object({${allOf.map((part) => `...${valibot(part)}.entries`)}})`;
  if (schema.enum) return `v.picklist(${JSON.stringify(schema.enum)})`;
  if (Array.isArray(type) && type[1] === "null")
    return `v.nullable(${valibot({ ...schema, type: type[0] })})`;
  if (prefixItems) return `v.tuple([${prefixItems.map(valibot)}])`;
  if (items) return `v.array(${valibot(items)})`;
  if (schema.additionalProperties) return `v.record(v.string(), ${valibot(schema.additionalProperties)})`;
  if (properties) {
    const field = ([name, part]) =>
      `${name}: ${required.includes(name) ? valibot(part) : `v.exactOptional(${valibot(part)})`}`;
    return `v.object({${Object.entries(properties).map(field)}})`;
  }
  if (pattern) return `v.pipe(v.string(), v.regex(${new RegExp(pattern)}))`;
  if (type === "integer") return "v.number()";
  if (["number", "string", "boolean"].includes(type)) return `v.${type}()`;
  throw new Error(`no decoder can be made of this schema: ${JSON.stringify(schema)}`);
}

/** Each schema is a function, so that their order does not matter and the bundler drops those that are not used. */
function decoders() {
  return [
    `import * as v from "valibot";
    function decode(schema, body) {
      const { success, output, issues } = v.safeParse(schema, body, { abortEarly: true });
      if (success) return output;
      throw new Error((v.getDotPath(issues[0]) ?? "body") + ": " + issues[0].message);
    }`,
    ...Object.entries(components.schemas).map(
      ([name, schema]) => `const make${name} = () => ${valibot(schema)};`,
    ),
    ...[...replies].map((name) => `export const decode${name} = (body) => decode(make${name}(), body);`),
  ];
}

async function types() {
  const { default: openapiTS, astToString } = await import("openapi-typescript");
  const typeName = (name) => (replies.has(name) ? `${name}Reply` : name);
  return [
    astToString(await openapiTS(text)),
    ...Object.keys(components.schemas).map(
      (name) => `export type ${typeName(name)} = components["schemas"]["${name}"];`,
    ),
    ...[...replies].map((name) => `export function decode${name}(body: unknown): ${typeName(name)};`),
  ];
}

mkdirSync("generated", { recursive: true });
writeFileSync("generated/replies.js", decoders().join("\n"));
if (process.argv.includes("--types"))
  types().then((lines) => writeFileSync("generated/replies.d.ts", lines.join("\n")));
