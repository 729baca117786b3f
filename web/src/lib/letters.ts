import type { DeadLetter } from "../api/types";
import { byteLength } from "./bytes";

/** The most that the host gives. */
export const MOST_LETTERS = 1000;
/** It also stops at 8 MiB, leaving out whole letters, so a list of half that may have been cut. */
const SURELY_WHOLE_BYTES = 4 * 1024 ** 2;

export function mayBeMore(letters: DeadLetter[]): boolean {
  const bytes = letters
    .flatMap(({ record, error }) => [
      error.message,
      record.key,
      record.value,
      ...(record.headers ?? []).map(({ value }) => value),
    ])
    .reduce((sum, part) => sum + byteLength(part ?? null), 0);
  return letters.length >= MOST_LETTERS || bytes > SURELY_WHOLE_BYTES;
}

export const isRedrivable = ({ state }: DeadLetter): boolean => state === "new";

/** An error's first line without its numbers, which tend to be all that differs from record to record. */
export const errorPattern = ({ error }: DeadLetter): string =>
  (error.message.split("\n")[0] ?? "").replace(/\b\d+\b/g, "…");

/** How many letters there are in each group, the largest first. */
export function countBy<K>(letters: DeadLetter[], group: (letter: DeadLetter) => K): [K, number][] {
  const counts = new Map<K, number>();
  for (const key of letters.map(group)) counts.set(key, (counts.get(key) ?? 0) + 1);
  return [...counts].sort(([, a], [, b]) => b - a);
}
