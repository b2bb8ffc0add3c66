/** Sends one file. It uses XMLHttpRequest, since `fetch` does not tell how far an upload has got. */
import { decodeReceipt, type ReceiptReply } from "#replies";
import { decode, UNREACHABLE } from "../api/requests";
import { textToBound } from "../state/range";
import { authorization } from "../state/token";
import { toQuery } from "../state/view";
import type { Entry } from "./batch";
import { serviceOfFile, type Options } from "./options";

function urlOf(file: File, fields: Omit<Options, "token">): string {
  const typed = Object.fromEntries(Object.entries(fields).map(([name, text]) => [name, text.trim()]));
  const { service = "", from = "" } = typed;
  const parameters = { ...typed, service: service || serviceOfFile(file.name), from: textToBound(from) };
  return `api/v1/profiles${toQuery(parameters)}`;
}

/** Rejects with an Error whose message is fit to show. */
export async function post(
  { file, retryKey, labels }: Entry,
  { token, ...fields }: Options,
  stop: AbortSignal,
  onProgress: (sentBytes: number) => void,
): Promise<ReceiptReply> {
  // Otherwise this would look like a network error.
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => {
      throw new Error("The browser cannot read it. If it is a folder, drop the files that are in it.");
    });

  const request = new XMLHttpRequest();
  const allLabels = [fields.labels?.replace(/[\s,]+$/, ""), labels].filter(Boolean).join(",");
  request.open("POST", urlOf(file, { ...fields, labels: allLabels }));
  request.responseType = "json";
  for (const [name, value] of Object.entries({ ...authorization(token), "Idempotency-Key": retryKey }))
    request.setRequestHeader(name, value);
  request.upload.onprogress = ({ loaded }) => onProgress(loaded);
  if (!stop.aborted)
    await new Promise((resolve) => {
      stop.addEventListener("abort", () => request.abort());
      request.onloadend = resolve;
      request.send(file);
    });
  if (request.status !== 0) return decode(decodeReceipt, request.status, request.response);
  const cause = stop.aborted ? "Stopped before the server had answered." : UNREACHABLE;
  throw new Error(`${cause} If it is sent again, it counts once.`);
}
