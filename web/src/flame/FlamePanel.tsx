import type { Service, TopReply } from "#replies";
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { FlameReply } from "../api/flamegraph";
import { api } from "../api/requests";
import { useQuery, type Query } from "../api/useQuery";
import { plural } from "../format";
import { ALL_DATA, describeSpan } from "../state/range";
import { hint, useShortcuts } from "../state/shortcuts";
import { navigate, useView, ViewContext } from "../state/useView";
import { isComparing } from "../state/view";
import { Icon, IconButton } from "../ui/Icon";
import { Message } from "../ui/Message";
import { Loaded, Panel } from "../ui/Panel";
import { SearchField } from "../ui/SearchField";
import { CalleeRange } from "./CalleeRange";
import { Download } from "./Download";
import { FlameGraph } from "./FlameGraph";
import { SearchResults } from "./SearchResults";
import { frameAt, pathId, ROOT, type Tree } from "./tree";
import { useDrawing } from "./useDrawing";

interface Props {
  flame: Query<FlameReply>;
  top: Query<TopReply>;
  service: Service | undefined;
}

function useSites(): ReadonlySet<string> {
  const { data } = useQuery(api.sites(useView()));
  return useMemo(
    () =>
      new Set(
        data?.sites.flatMap(({ location, functions }) => location?.name ?? functions.map(({ name }) => name)),
      ),
    [data],
  );
}

export function FlamePanel({ flame, top, service }: Props) {
  const view = useView();
  const { whole, drawing } = useDrawing(flame);
  const { tree, zoom = null, skip = null } = drawing ?? {};
  const sites = useSites();
  const pruned = tree?.reply.pruned ?? 0;

  const toggles = {
    expand: () => navigate({ expanded: !view.expanded }),
    invert: () => navigate({ invert: !view.invert, zoom: "" }),
    fold: () => navigate({ fold: !view.fold, zoom: "" }),
  };
  useShortcuts({
    ...toggles,
    zoomReset: () => navigate({ zoom: "" }),
    zoomOut: () =>
      navigate({ zoom: tree && zoom ? pathId(tree, skip === null ? tree.parent[zoom]! : zoom) : "" }),
  });

  const tools = (
    <>
      <span class="toggles">
        <button class="toggle" aria-pressed={view.invert} title={hint("invert")} onClick={toggles.invert}>
          Inverted
        </button>
        <button class="toggle" aria-pressed={view.fold} title={hint("fold")} onClick={toggles.fold}>
          Fold recursion
        </button>
      </span>
      {tree && view.zoom && (zoom !== ROOT || skip !== null) && <ZoomChip tree={tree} zoom={zoom} />}
      {pruned > 0 && skip === null && !view.search && (
        <span
          class="note"
          title="The table and the search count them, and a click on a grey block draws them."
        >
          {plural(pruned, "small frame")} not drawn
        </span>
      )}
      <span class="spacer" />
      {isComparing(view) && !view.search && (
        <span
          class="note key"
          title="A frame is as wide as its costs on both sides together. Striped ones have gone."
        >
          less
          <span class="scale" />
          more
        </span>
      )}
      {view.search && <SearchResults top={top} flame={flame} />}
      <SearchField label="Search functions" />
      <span class="button-group">
        <Download
          isEmpty={!flame.stale && whole?.weight[ROOT] === 0}
          hasNoMatch={!top.stale && top.data?.functions.length === 0}
        />
        <IconButton
          icon={view.expanded ? "restore" : "expand"}
          label={hint("expand")}
          onClick={toggles.expand}
        />
      </span>
    </>
  );
  return (
    <Panel title="Flame graph" area="flame" tools={tools}>
      {skip !== null && <CalleeRange count={tree?.reply.callee_count ?? 0} />}
      <Loaded query={flame}>
        {() =>
          drawing && whole?.weight[ROOT] ? (
            <FlameGraph drawing={drawing} sites={sites} />
          ) : (
            <NoData service={service} />
          )
        }
      </Loaded>
    </Panel>
  );
}

function ZoomChip({ tree, zoom }: { tree: Tree; zoom: number | null }) {
  const name = zoom === null ? null : frameAt(tree, zoom).displayName;
  return (
    <button
      class="chip"
      title={hint("zoomReset")}
      aria-label={name === null ? undefined : `Zoomed to ${name}`}
      onClick={() => navigate({ zoom: "" })}
    >
      {name === null ? (
        <span>The zoomed frame is not in this drawing</span>
      ) : (
        <span class="name">{name}</span>
      )}
      <Icon name="close" />
    </button>
  );
}

function NoData({ service }: { service: Service | undefined }) {
  const { from, until, match, metric } = useView();
  return (
    <Message title={`No ${metric || service?.default_metric || "profile"} data in this selection`}>
      {service && <p>This service has data for {describeSpan(service)}.</p>}
      <div class="actions">
        {(from || until) && <button onClick={() => navigate(ALL_DATA)}>Show all data</button>}
        {match && <button onClick={() => navigate({ match: "" })}>Clear the label filter</button>}
      </div>
    </Message>
  );
}

/** Renders its children, which have hundreds of links, one animation frame after a zoom, so that the zoom is drawn first. */
export function AfterZoom({ children }: { children: ComponentChildren }) {
  const view = useView();
  const [drawnZoom, setDrawnZoom] = useState(view.zoom);
  useEffect(() => setDrawnZoom(view.zoom), [view.zoom]);
  // Preact passes over a node that is the very same as before.
  const shown = useRef<VNode>(null);
  if (drawnZoom === view.zoom)
    shown.current = <ViewContext.Provider value={view}>{children}</ViewContext.Provider>;
  return shown.current;
}
