import type { Guard } from "../../api/types";
import { DEFAULT_GUARD } from "../../lib/draft";
import { CheckField, NumberField } from "../../ui/fields";

const RATE = { min: 0, max: 1, fraction: true };
const LIMITS = [
  { name: "records", label: "Records to try", min: 1, max: 100_000_000 },
  { name: "deadline_seconds", label: "Deadline (seconds)", min: 1, max: 7 * 86_400 },
  { name: "max_failure_rate", label: "Failure rate allowed", hint: "From 0 to 1", ...RATE },
  {
    name: "max_difference_rate",
    label: "Difference rate allowed",
    hint: "From 0 to 1. If empty, any difference waits for you to promote or cancel.",
    ...RATE,
    placeholder: "Ask me",
  },
] as const;

export function GuardFields({ guard, onChange }: { guard?: Guard; onChange: (guard?: Guard) => void }) {
  return (
    <>
      <CheckField
        label="Guard this change"
        field="guard"
        hint="It first runs beside the current revision, writing nothing, and takes over only if it stays within your limits."
        value={guard !== undefined}
        onChange={(on) => onChange(on ? DEFAULT_GUARD : undefined)}
      />
      {guard && (
        <div class="fields">
          {LIMITS.map(({ name, ...field }) => (
            <NumberField
              key={name}
              {...field}
              field={`guard.${name}`}
              value={guard[name] ?? undefined}
              onChange={(value) => onChange({ ...guard, [name]: value })}
            />
          ))}
        </div>
      )}
    </>
  );
}
