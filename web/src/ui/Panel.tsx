import type { ComponentChildren } from "preact";
import type { Query } from "../api/useQuery";
import { Failure, Loading, Warning } from "./Message";

interface PanelProps {
  title: string;
  /** Its place in the dashboard's grid. */
  area: "timeline" | "flame" | "table" | "details";
  tools?: ComponentChildren;
  children: ComponentChildren;
}

export function Panel({ title, area, tools, children }: PanelProps) {
  return (
    <section class={`panel panel-${area}`} aria-label={title}>
      <header>
        <h2>{title}</h2>
        {tools}
      </header>
      {children}
    </section>
  );
}

interface LoadedProps<T> {
  query: Query<T>;
  children: (data: T) => ComponentChildren;
}

/** A query's data, faded while a new request is under way and flagged if a refresh failed. */
export function Loaded<T>({ query: { data, error, stale }, children }: LoadedProps<T>) {
  if (data === undefined) return error ? <Failure error={error} /> : <Loading />;
  return (
    <div class="loaded" aria-busy={stale}>
      {error ? <Warning>Not up to date. {error}</Warning> : null}
      {children(data)}
    </div>
  );
}
