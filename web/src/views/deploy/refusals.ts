import type { ApiError } from "../../api/http";
import type { FieldErrors } from "../../lib/draft";
import { ALLOW_EXPIRY } from "../../lib/words";

/** The error of the whole form, when no field shown is at fault. */
export const FORM = "form";

const CANNOT_START = "the candidate cannot start: ";

export const cannotStart = ({ code, message }: ApiError): boolean =>
  code === "invalid-module" && message.startsWith(CANNOT_START);

function startError(reason: string): FieldErrors {
  const field = reason.startsWith("the secret ")
    ? "secrets"
    : reason.startsWith("the table ")
      ? "tables"
      : "config";
  return { [field]: `The module cannot start: ${reason}` };
}

/** Puts the host's refusal at the nearest field of `form` to the one it names: `config` for `config.NAME`. */
export function placeRefusal(form: HTMLElement | null, error: ApiError): FieldErrors {
  const { field, code, message } = error;
  if (cannotStart(error)) return startError(message.slice(CANNOT_START.length));
  const shown = [...(form?.querySelectorAll<HTMLElement>("[data-field]") ?? [])].map(
    ({ dataset }) => dataset.field,
  );
  const nearest = [
    message.includes(ALLOW_EXPIRY) ? "allow_expiry" : field,
    field?.split(/[.[]/)[0],
    code === "invalid-name" ? "name" : undefined,
  ].find((name) => name && shown.includes(name));
  // Beside its field, a message need not start with the field's name.
  return nearest ? { [nearest]: message.replace(`${field}: `, "") } : { [FORM]: message };
}
