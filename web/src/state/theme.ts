/** Light or dark: as the system prefers, unless this browser has chosen the other. It is not part of a link. */
import { useLayoutEffect, useState } from "preact/hooks";
import { withStorage } from "./storage";

export type Theme = "light" | "dark";

const STORAGE_KEY = "emberline.theme";
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const listeners = new Set<(theme: Theme) => void>();

const systemTheme = (): Theme => (prefersDark.matches ? "dark" : "light");
const currentTheme = (): Theme => (document.documentElement.dataset.theme === "dark" ? "dark" : "light");

function apply(theme: Theme): void {
  document.documentElement.dataset.theme = theme;
  for (const listener of listeners) listener(theme);
}

export function initTheme(): void {
  function follow() {
    const chosen = withStorage((storage) => storage.getItem(STORAGE_KEY));
    apply(chosen === "light" || chosen === "dark" ? chosen : systemTheme());
  }
  follow();
  prefersDark.addEventListener("change", follow);
}

export function toggleTheme(): void {
  const theme = currentTheme() === "dark" ? "light" : "dark";
  withStorage((storage) =>
    theme === systemTheme() ? storage.removeItem(STORAGE_KEY) : storage.setItem(STORAGE_KEY, theme),
  );
  apply(theme);
}

export function useTheme(): Theme {
  const [theme, setTheme] = useState(currentTheme);
  useLayoutEffect(() => {
    listeners.add(setTheme);
    return () => void listeners.delete(setTheme);
  }, []);
  return theme;
}

/** A token from styles/theme.css, for the canvases, which cannot use CSS. */
export function themeToken(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}
