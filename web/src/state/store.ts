/** State that is kept outside the URL: in the browser's storage, or in a value that components follow. */
import { useLayoutEffect, useState } from "preact/hooks";

/** A browser that blocks site data throws on any use of storage. What was to be kept then lasts until a reload. */
export function withStorage<T>(access: (storage: Storage) => T): T | null {
  try {
    return access(localStorage);
  } catch {
    return null;
  }
}

export class Store<T> {
  readonly listeners = new Set<(value: T) => void>();

  constructor(public value: T) {}

  set(value: T): void {
    this.value = value;
    for (const listener of this.listeners) listener(value);
  }
}

export function useStore<T>(store: Store<T>): T {
  const [value, setValue] = useState(store.value);
  useLayoutEffect(() => {
    store.listeners.add(setValue);
    return () => void store.listeners.delete(setValue);
  }, [store]);
  return value;
}
