interface Props {
  label: string;
  title: string;
  options: readonly string[];
  value: string;
  /** What to show for an option, if not itself. */
  describe?: (option: string) => string;
  onChange: (value: string) => void;
}

/** The value is listed even if it is not among the options, as one from a link may not be. */
export function Menu({ label, title, options, value, describe = (option) => option, onChange }: Props) {
  return (
    <select
      aria-label={label}
      title={title}
      value={value}
      onChange={(event) => onChange(event.currentTarget.value)}
    >
      {(options.includes(value) ? options : [value, ...options]).map((option) => (
        <option key={option} value={option}>
          {describe(option)}
        </option>
      ))}
    </select>
  );
}
