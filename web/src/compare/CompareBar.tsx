/** Chooses the base, and what costs are divided by. The pickers above it choose the current side. */
import type { ComparisonReply, Service } from "#replies";
import { MatchField } from "../header/MatchField";
import { BaseRangePicker } from "../header/RangePicker";
import { resolveBound, serverNow } from "../state/range";
import { hint, useShortcuts } from "../state/shortcuts";
import { comparisonOrigin, navigate, useView } from "../state/useView";
import { baseOf, baseServiceView, swapSides } from "../state/view";
import { IconButton, Swatch } from "../ui/Icon";
import { Menu } from "../ui/Menu";
import { BasisPicker } from "./BasisPicker";
import { basePresets } from "./earlier";
import { stopComparing } from "./stop";

export function CompareBar({
  services,
  reply,
}: {
  services: readonly Service[];
  reply: ComparisonReply | undefined;
}) {
  const view = useView();
  const named = (name: string) => services.find((service) => service.name === name);
  const stop = () => navigate(stopComparing(view, comparisonOrigin()));
  const swap = () => navigate(swapSides(view));
  useShortcuts({ compare: stop, swap });

  function chooseService(name: string) {
    const service = named(name);
    if (service) navigate(baseServiceView(view, service, serverNow()));
  }
  const current = {
    from_ms: view.from ? resolveBound(view.from, serverNow()) : (named(view.service)?.from_ms ?? NaN),
    until_ms: resolveBound(view.until, serverNow()),
  };
  return (
    <section class="compare-bar" aria-label="Base">
      <h2>
        <Swatch colour="base" /> Compared with
      </h2>
      {services.length > 1 && (
        <Menu
          label="Base's service"
          title="The service of the base"
          options={services.map(({ name }) => name)}
          value={baseOf(view).service}
          onChange={chooseService}
        />
      )}
      <MatchField field="base_match" />
      <BaseRangePicker presets={basePresets(current)} />
      <BasisPicker reply={reply} />
      <span class="button-group">
        <IconButton icon="compare" label={hint("swap")} onClick={swap} />
        <IconButton icon="close" label="Stop comparing (c)" onClick={stop} />
      </span>
    </section>
  );
}
