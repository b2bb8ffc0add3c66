import { useRef } from "preact/hooks";

interface Props {
  label: string;
  title: string;
  options: readonly string[];
  value: string;
  /** What to show for an option, if not itself. */
  describe?: (option: string) => string;
  onChange: (value: string) => void;
  onFocus?: () => void;
}

/**
 * The value is listed even if it is not among the options, as one from a link may not be.
 * Typing picks an option while the menu has the focus. Escape, or a choice by pointer, gives the keys back to the page.
 */
export function Menu({
  label,
  title,
  options,
  value,
  describe = (option) => option,
  onChange,
  onFocus,
}: Props) {
  const isByPointer = useRef(false);
  return (
    <select
      aria-label={label}
      title={title}
      value={value}
      onFocus={onFocus}
      onPointerDown={() => (isByPointer.current = true)}
      onKeyDown={(event) => {
        isByPointer.current = false;
        if (event.key === "Escape") event.currentTarget.blur();
      }}
      onChange={({ currentTarget }) => {
        onChange(currentTarget.value);
        if (isByPointer.current) currentTarget.blur();
      }}
    >
      {(options.includes(value) ? options : [value, ...options]).map((option) => (
        <option key={option} value={option}>
          {describe(option)}
        </option>
      ))}
    </select>
  );
}
