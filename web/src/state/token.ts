/** The token that the page shows the server. It is asked for once, and all tabs share it. */
import { Store, useStore, withStorage } from "./store";

/** Servers under different paths of one origin have different tokens. */
const key = () => `emberline token ${location.pathname}`;

let token = withStorage((storage) => storage.getItem(key()));
/** Why the server wants another token; null while it does not. */
const signInPrompt = new Store<string | null>(null);

function changeHere(nextToken: string | null, nextPrompt: string | null): void {
  token = nextToken;
  signInPrompt.set(nextPrompt);
}

function change(next: string | null, nextPrompt: string | null): void {
  withStorage((storage) => (next === null ? storage.removeItem(key()) : storage.setItem(key(), next)));
  changeHere(next, nextPrompt);
}

/** Signs in and out with the other tabs. A page that Back restores has missed their events. */
export function followOtherTabs(): void {
  function follow() {
    withStorage((storage) => {
      const stored = storage.getItem(key());
      if (stored !== token) changeHere(stored, stored === null ? "" : null);
    });
  }
  addEventListener("storage", follow);
  addEventListener("pageshow", follow);
}

export const hasToken = () => token !== null;
export const setToken = (next: string) => change(next, null);
export const forgetToken = () => change(null, "");

/** With another token, or the page's own. */
export function authorization(other = ""): Record<string, string> {
  const chosen = other || token;
  return chosen ? { Authorization: `Bearer ${chosen}` } : {};
}

/** `fetch`, with the token. If the server refuses that, the page asks for another. */
export async function fetchWithToken(url: string, signal: AbortSignal | null = null): Promise<Response> {
  const sent = token;
  const response = await fetch(url, { signal, headers: authorization() });
  if (sent !== token || signInPrompt.value !== null) return response;
  if (response.status === 401) change(null, sent ? "The server does not know that token." : "");
  if (response.status === 403 && sent) change(null, "That token may not read.");
  return response;
}

export const useSignInPrompt = () => useStore(signInPrompt);
