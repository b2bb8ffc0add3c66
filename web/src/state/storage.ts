/** A browser that blocks site data throws on any use of storage. What was to be kept then lasts until a reload. */
export function withStorage<T>(access: (storage: Storage) => T): T | null {
  try {
    return access(localStorage);
  } catch {
    return null;
  }
}
