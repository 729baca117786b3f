import type { Format, Spec } from "../../api/types";
import type { Draft } from "../../lib/draft";
import { SelectField } from "../../ui/fields";

const PARTS = ["key", "value"] as const;
const BYTES = ["", "Bytes"] as const;
const READ = [BYTES, ["registry", "Decode"]] as const;
const WRITTEN = [
  BYTES,
  ["input", "Input's schema"],
  ["input-unregistered", "Input's schema, unregistered"],
  ["registry", "Latest schema"],
] as const;

/** A deploy pins an output's or a reader's schema to one version, which stays until another choice is made. */
const pinned = (format?: Format | null) =>
  format && typeof format === "object"
    ? [["pinned", `v${format.version} of ${format.subject}`] as const]
    : [];

export function FormatFields({
  draft,
  onChange,
}: {
  draft: Draft;
  onChange: (formats: Spec["formats"]) => void;
}) {
  const { inputs, tables = [], outputs, formats } = draft;
  return (
    <>
      <p class="muted">
        For Avro, Protobuf and JSON Schema, by the host's schema registry. The module reads and writes JSON.
        An output's latest schema is that of the subject TOPIC-key or TOPIC-value.
      </p>
      {[...new Set([...inputs, ...tables, ...outputs])].map((topic) => (
        <div key={topic} class="fields">
          {PARTS.map((part) => {
            const format = formats?.[topic]?.[part];
            return (
              <SelectField
                key={part}
                label={`${part === "key" ? "Keys" : "Values"} of ${topic}`}
                field={`formats.${topic}.${part}`}
                options={[...(outputs.includes(topic) ? WRITTEN : READ), ...pinned(format)]}
                value={format && typeof format === "object" ? "pinned" : (format ?? "")}
                onChange={(chosen) =>
                  chosen !== "pinned" &&
                  onChange({ ...formats, [topic]: { ...formats?.[topic], [part]: chosen || undefined } })
                }
              />
            );
          })}
        </div>
      ))}
    </>
  );
}
