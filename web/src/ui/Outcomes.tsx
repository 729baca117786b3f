import { useMemo, useState } from "preact/hooks";
import type { KafkaRecord } from "../api/types";
import { cut, show } from "../lib/bytes";
import { type Change, compareLines, type Line, nearChanges } from "../lib/diff";
import type { Result } from "../lib/examples";
import { instant, place } from "../lib/format";
import { Badge } from "./layout";
import { DiffLine, LongText } from "./values";

interface Labelled {
  label: string;
  outcome: Result;
}

function outputText(output: KafkaRecord, input?: KafkaRecord): string {
  const lines = [`→ ${place(output)}`];
  if (output.key != null) lines.push(`key: ${show(output.key).text}`);
  if (output.timestamp != null && output.timestamp !== input?.timestamp)
    lines.push(`time: ${instant(output.timestamp)}`);
  for (const { name, value } of output.headers ?? [])
    lines.push(`header ${name}: ${show(value ?? null).text}`);
  return [...lines, show(output.value ?? null).text].join("\n");
}

function outcomeText({ outputs, error }: Result, input?: KafkaRecord): string {
  if (error) return error.kind ? `${error.kind}: ${error.message}` : error.message;
  return outputs.map((output) => outputText(output, input)).join("\n\n") || "No output";
}

function Side({ label, outcome, lines }: Labelled & { lines: Line[] }) {
  const paint = (shown: string) =>
    shown.split("\n").map((line, index) => <DiffLine change={lines[index]?.change ?? "same"} line={line} />);
  return (
    <figure>
      <figcaption class="muted">
        {label} {outcome.error && <Badge tone="bad">fails</Badge>}
      </figcaption>
      <LongText
        text={lines.map(({ line }) => line).join("\n")}
        look={outcome.error ? "failed" : "diff"}
        paint={outcome.error ? undefined : paint}
      />
    </figure>
  );
}

/** What two specs make of one record, side by side, with the lines that differ marked. */
export function Outcomes({
  before,
  after,
  input,
}: {
  before?: Labelled;
  after: Labelled;
  input?: KafkaRecord;
}) {
  const lines = useMemo(
    () => compareLines(outcomeText((before ?? after).outcome, input), outcomeText(after.outcome, input)),
    [before?.outcome, after.outcome, input],
  );
  const [unfolded, setUnfolded] = useState(false);
  // A long value is cut short, and what differs must not be in the part that is.
  const text = lines.map(({ line }) => line).join("\n");
  const folds = cut(text) !== text && lines.some(({ change }) => change !== "same");
  const shown = folds && !unfolded ? nearChanges(lines) : lines;
  const without = (change: Change) => shown.filter((line) => line.change !== change);
  return (
    <div class="outcomes">
      <div class="sides">
        {before && <Side {...before} lines={without("added")} />}
        <Side {...after} lines={without("removed")} />
      </div>
      {folds && (
        <button type="button" class="link" aria-expanded={unfolded} onClick={() => setUnfolded(!unfolded)}>
          {unfolded ? "Show only what differs" : "Show the lines that are the same"}
        </button>
      )}
    </div>
  );
}
