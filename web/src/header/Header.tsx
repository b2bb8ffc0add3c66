import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { hint, useShortcuts } from "../state/shortcuts";
import { toggleTheme } from "../state/theme";
import { forgetToken, hasToken } from "../state/token";
import { IconButton } from "../ui/Icon";
import { Help } from "./Help";

/** The bar across the top. Its children are the pickers, once there is something to pick. */
export function Header({ children }: { children: ComponentChildren }) {
  const [helping, setHelping] = useState(false);
  const help = () => setHelping(true);
  useShortcuts({ help, theme: toggleTheme });
  return (
    <header class="top-bar">
      <h1>
        <a href="?">
          <img src="favicon.svg" alt="" width={22} height={22} />
          Emberline
        </a>
      </h1>
      <div class="pickers">{children}</div>
      <span class="button-group">
        {hasToken() && (
          <button class="quiet" onClick={forgetToken}>
            Sign out
          </button>
        )}
        <IconButton icon="moon" label={hint("theme")} onClick={toggleTheme} />
        <IconButton icon="help" label="Keys (?)" onClick={help} />
      </span>
      {helping && <Help onClose={() => setHelping(false)} />}
    </header>
  );
}
