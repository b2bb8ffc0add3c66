import { useMemo } from "preact/hooks";
import type { FlameReply, Service, TopReply } from "../api/replies";
import type { Query } from "../api/useQuery";
import { plural } from "../format";
import { ALL_DATA, describeSpan } from "../state/range";
import { hint, useShortcuts } from "../state/shortcuts";
import { navigate, useView } from "../state/useView";
import { Icon, IconButton } from "../ui/Icon";
import { Message } from "../ui/Message";
import { Loaded, Panel } from "../ui/Panel";
import { Download } from "./Download";
import { FlameGraph } from "./FlameGraph";
import { SearchField } from "./SearchField";
import { buildTree, findPath, frameAt, pathId, ROOT, type Tree } from "./tree";

interface Props {
  flame: Query<FlameReply>;
  top: Query<TopReply>;
  service: Service | undefined;
}

export function FlamePanel({ flame, top, service }: Props) {
  const view = useView();
  const tree = useMemo(() => flame.data && buildTree(flame.data), [flame.data]);
  const zoom = useMemo(() => tree && findPath(tree, view.zoom), [tree, view.zoom]) ?? null;
  const pruned = flame.data?.pruned ?? 0;

  const expand = () => navigate({ expanded: !view.expanded });
  useShortcuts({
    expand,
    zoomReset: () => navigate({ zoom: "" }),
    zoomOut: () => navigate({ zoom: tree && zoom ? pathId(tree, tree.parent[zoom]!) : "" }),
  });

  const tools = (
    <>
      {tree && view.zoom && <ZoomChip tree={tree} zoom={zoom} />}
      {pruned > 0 && (
        <span class="note" title="The table and the search count them.">
          {plural(pruned, "small frame")} not drawn
        </span>
      )}
      <span class="spacer" />
      <SearchField top={top} />
      <Download />
      <IconButton icon={view.expanded ? "restore" : "expand"} label={hint("expand")} onClick={expand} />
    </>
  );
  return (
    <Panel title="Flame graph" area="flame" tools={tools}>
      <Loaded query={flame}>
        {() =>
          tree?.weight[ROOT] ? <FlameGraph tree={tree} zoom={zoom ?? ROOT} /> : <NoData service={service} />
        }
      </Loaded>
    </Panel>
  );
}

function ZoomChip({ tree, zoom }: { tree: Tree; zoom: number | null }) {
  return (
    <button class="chip" title={hint("zoomReset")} onClick={() => navigate({ zoom: "" })}>
      {zoom === null ? (
        <span>The zoomed frame is not in this drawing</span>
      ) : (
        <span>
          Zoomed to <span class="name">{frameAt(tree, zoom).shortName}</span>
        </span>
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
