import { useMemo } from "preact/hooks";
import type { TimelineReply } from "../api/replies";
import { api } from "../api/requests";
import { useQuery } from "../api/useQuery";
import { useView } from "../state/useView";
import { baseOf, isComparing } from "../state/view";
import { layersOf, oneLayer } from "./layers";

/** In a comparison the chart spans both sides, and has a layer for each. */
export function useLayers(current: TimelineReply | undefined) {
  const view = useView();
  const comparing = isComparing(view);
  const { data: base } = useQuery(
    comparing && current ? api.timeline(baseOf(view), { step: `${current.step_ms}ms` }) : null,
  );
  return useMemo(() => {
    if (!current) return undefined;
    if (!comparing) return { timeline: current, layers: layersOf(current) };
    const own = oneLayer(current, "Current", "bar");
    if (base?.step_ms !== current.step_ms || base.series.length === 0)
      return { timeline: current, layers: [own] };
    const spans = current.series.length ? [base, current] : [base];
    const from_ms = Math.min(...spans.map((span) => span.from_ms));
    const until_ms = Math.max(...spans.map((span) => span.until_ms));
    return { timeline: { ...current, from_ms, until_ms }, layers: [oneLayer(base, "Base", "base"), own] };
  }, [current, base, comparing]);
}
