import { useMemo, useState } from "preact/hooks";
import type { KafkaRecord, Outcome, Preview, PreviewSide } from "../../api/types";
import { oneLine, show } from "../../lib/bytes";
import { instant, moduleLabel, place, plural } from "../../lib/format";
import { Disclosure } from "../../ui/Disclosure";
import { CheckField } from "../../ui/fields";
import { Badge, Empty } from "../../ui/layout";
import { type Change, compareLines, DiffLine, LongText, RecordDetail } from "../../ui/values";

type Result = Preview["results"][number];

function outputText(output: KafkaRecord, input: KafkaRecord): string {
  const lines = [`→ ${place(output)}`];
  if (output.key != null) lines.push(`key: ${show(output.key).text}`);
  if (output.timestamp != null && output.timestamp !== input.timestamp)
    lines.push(`time: ${instant(output.timestamp)}`);
  for (const { name, value } of output.headers ?? [])
    lines.push(`header ${name}: ${show(value ?? null).text}`);
  return [...lines, show(output.value ?? null).text].join("\n");
}

function outcomeText({ outputs, error }: Outcome, input: KafkaRecord): string {
  if (error) return `${error.kind}: ${error.message}`;
  return outputs.map((output) => outputText(output, input)).join("\n\n") || "No output";
}

function Side({
  label,
  outcome,
  lines,
}: {
  label: string;
  outcome: Outcome;
  lines: { change: Change; line: string }[];
}) {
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

function Comparison({ result, preview }: { result: Result; preview: Preview }) {
  const { input, candidate, current } = result;
  const lines = useMemo(
    () => compareLines(outcomeText(current ?? candidate, input), outcomeText(candidate, input)),
    [result],
  );
  const without = (change: Change) => lines.filter((line) => line.change !== change);
  const summary = (
    <>
      <code class="muted">{place(input)}</code>
      <code class="clip grow">{oneLine(input.value)}</code>
      {current && (
        <Badge tone={result.differs ? "warn" : "quiet"}>{result.differs ? "differs" : "same"}</Badge>
      )}
    </>
  );
  return (
    <li>
      <Disclosure summary={summary}>
        <RecordDetail record={input} />
      </Disclosure>
      <div class="sides">
        {current && preview.current && (
          <Side
            label={`Current: ${moduleLabel(preview.current)}`}
            outcome={current}
            lines={without("added")}
          />
        )}
        <Side
          label={`New: ${moduleLabel(preview.candidate)}`}
          outcome={candidate}
          lines={without("removed")}
        />
      </div>
    </li>
  );
}

const logText = ({ logs }: PreviewSide) =>
  logs.map(({ level, message }) => `${level}  ${message}`).join("\n");

export function PreviewResults({ preview }: { preview: Preview }) {
  const { results, candidate, current, differences } = preview;
  const [onlyNotable, setOnlyNotable] = useState<boolean | undefined>(false);
  if (results.length === 0) return <Empty>There are no records to try.</Empty>;
  return (
    <>
      <div class="body row" role="status">
        <strong>{plural(results.length, "record")}</strong>
        <Badge tone={candidate.failures > 0 ? "bad" : "good"}>
          {plural(candidate.failures, "failure")}
          {current && `, was ${current.failures}`}
        </Badge>
        {current && (
          <Badge tone={differences > 0 ? "warn" : "quiet"}>{plural(differences, "difference")}</Badge>
        )}
        <span class="grow" />
        <CheckField label="Only differences and failures" value={onlyNotable} onChange={setOnlyNotable} />
      </div>
      <ol class="comparisons">
        {results
          .filter((result) => !onlyNotable || (result.current && result.differs) || result.candidate.error)
          .map((result) => (
            <Comparison key={place(result.input)} result={result} preview={preview} />
          ))}
      </ol>
      {candidate.logs.length > 0 && (
        <Disclosure summary={`Logs of the new version (${candidate.logs.length})`}>
          <LongText text={logText(candidate)} />
        </Disclosure>
      )}
    </>
  );
}
