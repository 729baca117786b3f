import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Bytes, KafkaRecord } from "../api/types";
import { byteLength, cut, oneLine, show } from "../lib/bytes";
import type { Line } from "../lib/diff";
import { instant, size } from "../lib/format";
import { tokenize } from "../lib/json";

/** Past this many characters, colouring makes more elements than a browser handles well. */
const COLOUR_LIMIT = 30_000;

interface LongProps {
  text: string;
  lines?: number;
  /** How much there is in all, if the length of the text does not say it. */
  amount?: string;
  look?: string;
  paint?: (shown: string) => ComponentChildren;
}

/** Text from outside, of any length. */
export function LongText({ text, lines, amount, look = "", paint }: LongProps) {
  const [whole, setWhole] = useState(false);
  const start = cut(text, lines);
  const shown = whole ? text : start;
  return (
    <div class={`value ${look}`}>
      <pre>
        {paint && shown.length < COLOUR_LIMIT ? paint(shown) : shown}
        {shown.length < text.length && "…"}
      </pre>
      {start.length < text.length && (
        <button type="button" class="link" aria-expanded={whole} onClick={() => setWhole(!whole)}>
          {whole ? "Show less" : `Show all ${amount ?? size(byteLength(text))}`}
        </button>
      )}
    </div>
  );
}

const paintJson = (text: string) =>
  tokenize(text).map(({ kind, text }) =>
    kind === "plain" ? text : <span class={`json-${kind}`}>{text}</span>,
  );

export function Value({ bytes = null }: { bytes?: Bytes }) {
  return useMemo(() => {
    const { kind, text } = show(bytes);
    return (
      <LongText
        text={text}
        look={kind}
        amount={size(byteLength(bytes))}
        paint={kind === "json" ? paintJson : undefined}
      />
    );
  }, [bytes]);
}

export function RecordDetail({ record }: { record: KafkaRecord }) {
  const rows: [string, Bytes | undefined][] = [
    ["Key", record.key],
    ["Value", record.value],
    ...(record.headers ?? []).map(({ name, value }): [string, Bytes | undefined] => [
      `Header ${oneLine(name)}`,
      value,
    ]),
  ];
  for (const part of ["key", "value"] as const) {
    const schema = record.schemas?.[part];
    if (schema)
      rows.push([`Schema of the ${part}`, `${schema.name} (${schema.type}, id ${schema.id ?? schema.guid})`]);
  }
  if (record.schemas?.error) rows.push(["Not decoded", record.schemas.error]);
  if (record.timestamp != null) rows.push(["Time", instant(record.timestamp)]);
  return (
    <dl class="record">
      {rows.map(([name, bytes]) => (
        <>
          <dt>{name}</dt>
          <dd>
            <Value bytes={bytes} />
          </dd>
        </>
      ))}
    </dl>
  );
}

export function DiffLine({ change, line }: Line) {
  const Tag = ({ added: "ins", removed: "del", same: "span" } as const)[change];
  return <Tag class="line">{`${line}\n`}</Tag>;
}
