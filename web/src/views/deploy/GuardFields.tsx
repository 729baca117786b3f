import type { Guard } from "../../api/types";
import { DEFAULT_GUARD } from "../../lib/draft";
import { CheckField, NumberField } from "../../ui/fields";

const LIMITS = [
  { name: "records", label: "Records to try" },
  { name: "deadline_seconds", label: "Deadline (seconds)" },
  { name: "max_failure_rate", label: "Failure rate allowed", hint: "From 0 to 1", fraction: true },
  {
    name: "max_difference_rate",
    label: "Difference rate allowed",
    hint: "From 0 to 1",
    fraction: true,
    placeholder: "Any",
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
