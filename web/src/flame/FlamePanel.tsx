import { useMemo } from "preact/hooks";
import type { FlameReply, Service, TopReply } from "../api/replies";
import { api } from "../api/requests";
import { useQuery, type Query } from "../api/useQuery";
import { plural } from "../format";
import { ALL_DATA, describeSpan } from "../state/range";
import { hint, useShortcuts } from "../state/shortcuts";
import { navigate, useView } from "../state/useView";
import { isComparing } from "../state/view";
import { Icon, IconButton } from "../ui/Icon";
import { Message } from "../ui/Message";
import { Loaded, Panel } from "../ui/Panel";
import { SearchField } from "../ui/SearchField";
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
        data?.sites
          .flatMap(({ location, functions }) => (location ? [location] : functions))
          .map(({ name }) => name),
      ),
    [data],
  );
}

export function FlamePanel({ flame, top, service }: Props) {
  const view = useView();
  const { whole, drawing } = useDrawing(flame);
  const { tree, zoom = null } = drawing ?? {};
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
    zoomOut: () => navigate({ zoom: tree && zoom ? pathId(tree, tree.parent[zoom]!) : "" }),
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
      {tree && view.zoom && zoom !== ROOT && <ZoomChip tree={tree} zoom={zoom} />}
      {pruned > 0 && !view.search && (
        <span class="note" title="The table and the search count them, and a zoom fetches them.">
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
      {view.search && <SearchResults top={top} tree={whole} />}
      <SearchField label="Search functions" />
      <span class="button-group">
        <Download />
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
      <Loaded query={flame}>
        {() =>
          tree?.weight[ROOT] ? (
            <FlameGraph tree={tree} zoom={zoom ?? ROOT} sites={sites} />
          ) : (
            <NoData service={service} />
          )
        }
      </Loaded>
    </Panel>
  );
}

function ZoomChip({ tree, zoom }: { tree: Tree; zoom: number | null }) {
  const name = zoom === null ? null : frameAt(tree, zoom).shortName;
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
