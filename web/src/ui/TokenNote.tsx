import { hasToken } from "../state/token";

/** Goes with a command from ui/commands.ts. */
export function TokenNote({ role }: { role: "read" | "write" }) {
  return hasToken() ? (
    <p class="note token-note">
      First set <code>EMBERLINE_TOKEN</code> to the {role} token.
    </p>
  ) : null;
}
