import { useState } from "preact/hooks";
import { ALL_DATA, describeRange, PRESETS, type Range } from "../state/range";
import { hint, useShortcuts } from "../state/shortcuts";
import { navigate, useView } from "../state/useView";
import { Dialog } from "../ui/Dialog";
import { Icon } from "../ui/Icon";
import { CustomRange } from "./CustomRange";

export function RangePicker() {
  useShortcuts({ allData: () => navigate(ALL_DATA) });
  return <Picker action="range" range={useView()} presets={PRESETS} onChoose={(range) => navigate(range)} />;
}

export function BaseRangePicker({ presets }: Pick<Props, "presets">) {
  const { base_from: from, base_until: until } = useView();
  const choose = (range: Range) => navigate({ base_from: range.from, base_until: range.until });
  return <Picker action="baseRange" range={{ from, until }} presets={presets} onChoose={choose} />;
}

interface Props {
  action: "range" | "baseRange";
  range: Range;
  presets: typeof PRESETS;
  onChoose: (range: Range) => void;
}

function Picker({ action, range, presets, onChoose }: Props) {
  const [open, setOpen] = useState(false);
  useShortcuts({ [action]: () => setOpen(true) });

  function choose({ from, until }: Range) {
    onChoose({ from, until });
    setOpen(false);
  }
  const current =
    presets.find(({ from, until }) => from === range.from && until === range.until)?.label ??
    describeRange(range);
  return (
    <>
      <button class="range" title={hint(action)} aria-haspopup="dialog" onClick={() => setOpen(true)}>
        <Icon name="clock" />
        <span>{current}</span>
      </button>
      {open && (
        <Dialog title="Time range" class="range-dialog" onClose={() => setOpen(false)}>
          <div class="range-choices">
            <div class="presets">
              {presets.map((preset) => (
                <button
                  key={preset.label}
                  aria-pressed={preset.label === current}
                  onClick={() => choose(preset)}
                >
                  {preset.label}
                </button>
              ))}
            </div>
            <CustomRange initial={range} onChoose={choose} />
          </div>
        </Dialog>
      )}
    </>
  );
}
