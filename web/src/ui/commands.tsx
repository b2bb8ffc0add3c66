/** Commands for a shell that reach this server as the page does. The token itself is never shown. */
import { shellWord } from "../format";
import { hasToken } from "../state/token";

const TOKEN = "$EMBERLINE_TOKEN";

const absolute = (url: string) => new URL(url, location.href).href;

export function curlCommand(url: string, options = ""): string {
  return `curl ${options}${hasToken() ? `-H "Authorization: Bearer ${TOKEN}" ` : ""}${shellWord(absolute(url))}`;
}

/** pprof could take a token only in the URL, which it prints. */
export function pprofCommand(url: string): string {
  return hasToken()
    ? `${curlCommand(url, "-fsS -o emberline.pb.gz ")} && go tool pprof emberline.pb.gz`
    : `go tool pprof ${shellWord(absolute(url))}`;
}

export function symbolsCommand(path: string): string {
  const token = hasToken() ? `EMBERLINE_TOKEN="${TOKEN}" ` : "";
  const server = absolute(".").replace(/\/$/, "");
  return `${token}emberline symbols --url ${shellWord(server)} ${shellWord(path.replace(/^-/, "./-"))}`;
}

/** Goes with any of these commands. */
export function TokenNote({ role }: { role: "read" | "write" }) {
  return hasToken() ? (
    <p class="note token-note">
      First set <code>EMBERLINE_TOKEN</code> to the {role} token.
    </p>
  ) : null;
}
