/** Light or dark: as the system prefers, unless this browser has chosen the other. It is not part of a link. */
import { Store, useStore, withStorage } from "./store";

export type Theme = "light" | "dark";

const STORAGE_KEY = "emberline.theme";
const PREFERS_DARK = "(prefers-color-scheme: dark)";
const current = new Store<Theme>("light");

const systemTheme = (): Theme => (matchMedia(PREFERS_DARK).matches ? "dark" : "light");

function apply(theme: Theme): void {
  document.documentElement.dataset.theme = theme;
  current.set(theme);
}

export function initTheme(): void {
  function follow() {
    const chosen = withStorage((storage) => storage.getItem(STORAGE_KEY));
    apply(chosen === "light" || chosen === "dark" ? chosen : systemTheme());
  }
  follow();
  matchMedia(PREFERS_DARK).addEventListener("change", follow);
}

export function toggleTheme(): void {
  const theme = current.value === "dark" ? "light" : "dark";
  withStorage((storage) =>
    theme === systemTheme() ? storage.removeItem(STORAGE_KEY) : storage.setItem(STORAGE_KEY, theme),
  );
  apply(theme);
}

export const useTheme = () => useStore(current);

/** A token from styles/theme.css, for the canvases, which cannot use CSS. */
export function themeToken(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}
