import type { KafkaRecord } from "../api/types";

/** What came of one record. A rollout's example does not say of what kind an error was. */
export interface Result {
  outputs: KafkaRecord[];
  error?: { kind?: string; message: string } | null;
}

const FAILED = "failed: ";

/** Such an example's place is only how far the partition had come. No record there shows it again. */
export const isOfTimers = (detail: string): boolean => /^(from timers:\n|a timer failed: )/.test(detail);

function parseSide(text: string): Result {
  if (text.startsWith(FAILED)) return { outputs: [], error: { message: text.slice(FAILED.length) } };
  return { outputs: JSON.parse(text) };
}

/** The two sides of a rollout's example of a difference. `null` if the host has cut either short. */
export function parseDifference(detail: string): { before: Result; after: Result } | null {
  const [, before, after] = /^(?:from timers:\n)?current: (.*?)\ncandidate: (.*)$/s.exec(detail) ?? [];
  try {
    return before && after ? { before: parseSide(before), after: parseSide(after) } : null;
  } catch {
    return null;
  }
}
