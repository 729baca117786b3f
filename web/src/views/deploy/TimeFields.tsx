import type { Spec, TimeRules } from "../../api/types";
import { DEFAULT_TIME } from "../../lib/spec";
import { QUIET_SECONDS } from "../../lib/words";
import { NumberField, SelectField, TextField } from "../../ui/fields";

const FORMATS = [
  ["", "RFC 3339 or milliseconds"],
  ["rfc3339", "RFC 3339"],
  ["millis", "Milliseconds"],
  ["seconds", "Seconds"],
  ["micros", "Microseconds"],
] as const;

const SPANS = [
  {
    name: "out_of_order_seconds",
    label: "Out of order by",
    hint: "Seconds that a source's record may be behind the newest before it.",
    min: 0,
  },
  {
    name: "idle_seconds",
    label: "Idle after",
    hint: "Seconds with no record until a source's partition stops holding the others back.",
    min: 1,
  },
  {
    name: "quiet_seconds",
    label: QUIET_SECONDS,
    hint: "Seconds behind the clock that time keeps while every input is idle, so that the last window closes.",
    min: 0,
  },
] as const;

export function TimeFields({ time, onChange }: { time: Spec["time"]; onChange: (time: TimeRules) => void }) {
  return (
    <>
      <TextField
        label="Time field"
        field="time.field"
        hint="A JSON Pointer into the value, such as /order/created_at."
        placeholder="The record's timestamp"
        value={time?.field ?? ""}
        onChange={(field) => onChange({ ...time, field: field || undefined })}
      />
      {time?.field && (
        <SelectField
          label="Time format"
          field="time.format"
          options={FORMATS}
          value={time.format ?? ""}
          onChange={(format) => onChange({ ...time, format: format || undefined })}
        />
      )}
      {SPANS.map(({ name, ...field }) => (
        <NumberField
          key={name}
          {...field}
          field={`time.${name}`}
          max={2 ** 32 - 1}
          placeholder={String(DEFAULT_TIME[name] ?? "Never")}
          value={time?.[name] ?? undefined}
          onChange={(seconds) => onChange({ ...time, [name]: seconds })}
        />
      ))}
    </>
  );
}
