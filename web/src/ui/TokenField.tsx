import type { Ref } from "preact";

interface Props {
  value: string;
  onChange: (token: string) => void;
  label?: string;
  required?: boolean;
  autofocus?: boolean;
  inputRef?: Ref<HTMLInputElement>;
}

/** A token is one word of printable ASCII. A pasted one loses what came with it: spaces, unseen marks, "Bearer". */
export function TokenField({ value, onChange, label, required, autofocus, inputRef = null }: Props) {
  return (
    <input
      ref={inputRef}
      type="password"
      aria-label={label}
      size={36}
      required={required}
      autofocus={autofocus}
      value={value}
      onInput={({ currentTarget }) => {
        currentTarget.value = currentTarget.value.replace(/^\s*Bearer\s|[^!-~]/g, "");
        onChange(currentTarget.value);
      }}
    />
  );
}
