export function SourceLine({ file, line }: { file: string; line: number | null }) {
  return (
    <span class="name source" title={`${file}:${line}`}>
      <span>{file.slice(file.lastIndexOf("/") + 1)}</span>:{line}
    </span>
  );
}
