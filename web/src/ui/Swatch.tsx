/** `colour` is a token of the theme. */
export function Swatch({ colour }: { colour: string }) {
  return <span class="swatch" style={{ background: `var(--${colour})` }} />;
}
