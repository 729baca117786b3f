import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { ApiError } from "../../api/http";
import { commands } from "../../api/routes";
import type { Guard, Spec, Transform } from "../../api/types";
import { type Draft, type FieldErrors, NEW_SPEC, toDraft, toSpec, validate } from "../../lib/draft";
import { links, navigate } from "../../lib/router";
import { rebase, specText } from "../../lib/spec";
import { Button, LinkButton, toast, useChange } from "../../ui/actions";
import { Errors } from "../../ui/fields";
import { Card, Notice, PageHead } from "../../ui/layout";
import { SpecDiff } from "../../ui/SpecDiff";
import { Conflict } from "./Conflict";
import { GuardFields } from "./GuardFields";
import { PreviewPanel } from "./PreviewPanel";
import { SpecFields } from "./SpecFields";

/** The error of the whole form, when no field shown is at fault. */
const FORM = "form";

const STARTS_FROM: Record<Draft["startKind"], string> = {
  earliest: "It will process every record that its inputs already hold, then new ones.",
  latest: "It will process only records that arrive from now on.",
  time: "It will process the records from the given time on.",
  group: "It will carry on from where the consumer group is.",
};

function firstDraft(spec: Spec, query: URLSearchParams): Draft {
  return toDraft({
    ...spec,
    module: query.get("module") ?? spec.module,
    version: Number(query.get("version")) || spec.version,
  });
}

/** The nearest field of `form` to the one that the host names: `config` for `config.NAME`. */
function fieldFor(form: HTMLElement | null, { field, code }: ApiError): string {
  if (code === "invalid-name" && !field) return form?.querySelector("[data-field=name]") ? "name" : FORM;
  const shown = [...(form?.querySelectorAll<HTMLElement>("[data-field]") ?? [])].map(
    ({ dataset }) => dataset.field,
  );
  return [field, field?.split(/[.[]/)[0]].find((name) => shown.includes(name)) ?? FORM;
}

/** Deploys a new transform, or changes `current`. */
export function DeployPage({ current, query }: { current?: Transform; query: URLSearchParams }) {
  const [base, setBase] = useState(current);
  const [name, setName] = useState(current?.name ?? query.get("module") ?? "");
  const [draft, setDraft] = useState(() => firstDraft(current?.spec ?? NEW_SPEC, query));
  const [guard, setGuard] = useState<Guard>();
  const [errors, setErrors] = useState<FieldErrors>({});
  const [refusals, setRefusals] = useState(0);
  const form = useRef<HTMLFormElement>(null);
  const { busy, apply } = useChange();

  useLayoutEffect(() => {
    const invalid = form.current?.querySelector<HTMLElement>("[aria-invalid=true]");
    invalid?.closest("details")?.setAttribute("open", "");
    invalid?.focus();
  }, [refusals]);

  const spec = toSpec(draft);
  const overtaken =
    !busy && base && current && (base.revision !== current.revision || base.id !== current.id);
  const unchanged = base && specText(base.spec) === specText(spec);

  const refuse = (found: FieldErrors) => {
    setErrors(found);
    setRefusals((count) => count + 1);
  };
  const isValid = () => {
    const found = validate(name, draft);
    refuse(found);
    return Object.keys(found).length === 0;
  };
  const onError = (error: ApiError) => {
    const field = fieldFor(form.current, error);
    // Beside its field, a message need not start with the field's name.
    if (error.code !== "revision-mismatch") refuse({ [field]: error.message.replace(`${field}: `, "") });
    else if (!base) refuse({ name: `There is a transform named ${name} already.` });
  };
  const clearErrors = (fields: string[]) =>
    setErrors((old) =>
      Object.fromEntries(
        Object.entries(old).filter(
          ([field]) => !fields.some((edited) => field.startsWith(edited) || edited.startsWith(field)),
        ),
      ),
    );
  const edit = (change: Partial<Draft>) => {
    setDraft((old) => ({ ...old, ...change }));
    clearErrors([FORM, ...Object.keys(change)]);
  };
  const rename = (to: string) => {
    setName(to);
    clearErrors(["name"]);
  };
  const startFrom = (theirs: Transform, merged: Spec) => {
    setBase(theirs);
    setDraft(toDraft(merged));
  };
  const deploy = () => {
    const onDone = () => {
      toast(guard ? "The guarded rollout has begun." : `Deployed ${name}.`);
      navigate(links.transform(name));
    };
    if (form.current?.reportValidity() && isValid())
      void apply(() => commands.deploy(name, { ...spec, guard }, base?.revision), onDone, onError);
  };

  return (
    // Only the button deploys: Enter in a field must not put a half-made edit into production.
    <form ref={form} class="stack" onSubmit={(event) => event.preventDefault()}>
      <PageHead
        title={base ? `Edit ${name}` : "Deploy a transform"}
        about={
          base
            ? `From revision ${base.revision}. The change takes effect between two transactions.`
            : "Nothing is written until you deploy."
        }
      />
      {overtaken && (
        <Conflict
          base={base}
          current={current}
          onMerge={() => startFrom(current, rebase(base.spec, spec, current.spec))}
          onDiscard={() => startFrom(current, current.spec)}
        />
      )}
      <Errors.Provider value={errors}>
        <div class="deploy">
          <SpecFields name={base ? undefined : { value: name, onChange: rename }} draft={draft} edit={edit} />
          <div class="stack">
            <Card title={base ? "Your changes" : "Ready?"}>
              <div class="body stack">
                {base && <SpecDiff before={base.spec} after={spec} />}
                {!base && <p class="muted">{STARTS_FROM[draft.startKind]}</p>}
                {base && <GuardFields guard={guard} onChange={setGuard} />}
                {errors[FORM] && <Notice tone="bad">{errors[FORM]}</Notice>}
                <div class="row">
                  <Button
                    kind="primary"
                    busy={busy}
                    disabled={Boolean(overtaken || unchanged)}
                    onClick={deploy}
                  >
                    {guard ? "Start guarded rollout" : "Deploy"}
                  </Button>
                  <LinkButton href={base ? links.transform(name) : links.overview}>Cancel</LinkButton>
                </div>
              </div>
            </Card>
            <PreviewPanel
              name={name}
              spec={spec}
              current={current}
              isValid={isValid}
              onFieldError={onError}
            />
          </div>
        </div>
      </Errors.Provider>
    </form>
  );
}
