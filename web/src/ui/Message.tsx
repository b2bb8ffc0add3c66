/** What is shown in place of content that is loading, empty or failed. */
import type { ComponentChildren } from "preact";
import { refreshNow } from "../api/useQuery";
import { Icon } from "./Icon";

export function Message({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="message">
      <h3>{title}</h3>
      {children}
    </div>
  );
}

export function Loading() {
  return (
    <div class="message loading" role="status">
      <span class="spinner" />
      Loading…
    </div>
  );
}

export function Failure({ error, children }: { error: string; children?: ComponentChildren }) {
  return (
    <div class="message failure" role="alert">
      <Icon name="warning" />
      <p>{error}</p>
      <div class="actions">
        <button onClick={refreshNow}>Try again</button>
        {children}
      </div>
    </div>
  );
}

/** A line above content that is shown but should not be taken at face value. */
export function Warning({ children }: { children: ComponentChildren }) {
  return (
    <p class="warning" role="alert">
      <Icon name="warning" />
      <span>{children}</span>
    </p>
  );
}
