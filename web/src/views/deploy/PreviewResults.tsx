import { useState } from "preact/hooks";
import type { Preview, PreviewSide } from "../../api/types";
import { oneLine } from "../../lib/bytes";
import { moduleLabel, place, plural } from "../../lib/format";
import { Disclosure } from "../../ui/Disclosure";
import { CheckField } from "../../ui/fields";
import { Badge, Empty } from "../../ui/layout";
import { Outcomes } from "../../ui/Outcomes";
import { LongText, RecordDetail } from "../../ui/values";

type Result = Preview["results"][number];

function Comparison({ result, preview }: { result: Result; preview: Preview }) {
  const { input, candidate, current } = result;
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
      <Outcomes
        input={input}
        before={
          current && preview.current
            ? { label: `Current: ${moduleLabel(preview.current)}`, outcome: current }
            : undefined
        }
        after={{ label: `New: ${moduleLabel(preview.candidate)}`, outcome: candidate }}
      />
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
