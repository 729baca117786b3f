import { diffLines } from "diff";

const CONTEXT_LINES = 1;

export type Change = "added" | "removed" | "same";

export interface Line {
  change: Change;
  line: string;
}

/** Compares by line. Texts too unlike to compare quickly count as replaced whole. */
export function compareLines(before: string, after: string): Line[] {
  const parts = diffLines(`${before}\n`, `${after}\n`, { maxEditLength: 400 }) ?? [
    { value: `${before}\n`, added: false, removed: true },
    { value: `${after}\n`, added: true, removed: false },
  ];
  return parts.flatMap(({ value, added, removed }) => {
    const change = added ? "added" : removed ? "removed" : "same";
    return value
      .slice(0, -1)
      .split("\n")
      .map((line) => ({ change, line }));
  });
}

/** The lines that changed and their neighbours, with `…` for each run of the others. */
export function nearChanges(lines: Line[]): Line[] {
  const isNear = (index: number) =>
    lines
      .slice(Math.max(0, index - CONTEXT_LINES), index + CONTEXT_LINES + 1)
      .some(({ change }) => change !== "same");
  return lines.flatMap((line, index): Line[] => {
    if (isNear(index)) return [line];
    return index === 0 || isNear(index - 1) ? [{ change: "same", line: "…" }] : [];
  });
}
