import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { ApiError } from "../../api/http";
import { commands } from "../../api/routes";
import type { Transform } from "../../api/types";
import { type Draft, type FieldErrors, toDraft, toSpec, validate } from "../../lib/draft";
import type { Base } from "../../lib/edits";
import { moduleLabel } from "../../lib/format";
import { openRollout } from "../../lib/health";
import { links, navigate } from "../../lib/router";
import { rebase, specText } from "../../lib/spec";
import { Button, toast, useChange } from "../../ui/actions";
import { Errors } from "../../ui/fields";
import { Card, Notice, PageHead } from "../../ui/layout";
import { SpecDiff } from "../../ui/SpecDiff";
import { Conflict } from "./Conflict";
import { GuardFields } from "./GuardFields";
import { PreviewPanel } from "./PreviewPanel";
import { FORM, placeRefusal } from "./refusals";
import { SpecFields } from "./SpecFields";
import { useEdit } from "./useEdit";

const STARTS_FROM: Record<Draft["startKind"], string> = {
  earliest: "It will process every record that its inputs already hold, then new ones.",
  latest: "It will process only records that arrive from now on.",
  time: "It will process the records from the given time on.",
  group: "It will carry on from where the consumer group is.",
};

/** Deploys a new transform, or changes `current`. */
export function DeployPage({ current, query }: { current?: Transform; query: URLSearchParams }) {
  const { edit, resumed, update, forget, discard } = useEdit(current, query);
  const { base, name, draft, guard } = edit;
  const [notUploaded, setNotUploaded] = useState<string>();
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
  const unchanged = base && !notUploaded && specText(base.spec) === specText(spec);
  const rollout = !busy && current && openRollout(current);

  const refuse = (found: FieldErrors) => {
    setErrors(found);
    setRefusals((count) => count + 1);
  };
  const isValid = () => {
    const found = validate(name, draft);
    if (notUploaded) found.module = `${notUploaded} is chosen, but not uploaded. Upload it, or cancel that.`;
    refuse(found);
    // A number that is out of range says so itself.
    return Object.keys(found).length === 0 && form.current?.checkValidity() === true;
  };
  const onError = (error: ApiError) => {
    if (error.code !== "revision-mismatch") refuse(placeRefusal(form.current, error));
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
  const change = (fields: Partial<Draft>) => {
    update((old) => ({ draft: { ...old.draft, ...fields } }));
    clearErrors([FORM, ...Object.keys(fields)]);
  };
  const rename = (to: string) => {
    update(() => ({ name: to }));
    clearErrors(["name"]);
  };
  const onChosen = (file?: string) => {
    setNotUploaded(file);
    clearErrors(["module"]);
  };
  const putOnTop = (mine: Base, { id, revision, spec: theirs }: Base) =>
    update(() => ({ base: { id, revision, spec: theirs }, draft: toDraft(rebase(mine.spec, spec, theirs)) }));
  const leave = (to: string) => {
    forget();
    navigate(to);
  };
  const deploy = () => {
    const send = async () => {
      const { notes = [] } = await commands.deploy(name, { ...spec, guard }, base?.revision);
      for (const note of notes) toast(`${name}: ${note}`);
    };
    const onDone = () => {
      toast(guard ? `Began a guarded rollout of ${name}.` : `Deployed ${name}.`);
      leave(links.transform(name));
    };
    if (isValid()) void apply(send, onDone, onError);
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
      {resumed && !overtaken && !unchanged && (
        <Notice tone="busy">
          These are the edits that you left here. They are not deployed.{" "}
          <button type="button" class="link" onClick={discard}>
            Discard them
          </button>
        </Notice>
      )}
      {base?.spec.managed_by && (
        <Notice tone="warn">
          {name} belongs to the pipeline {base.spec.managed_by}. Its next <code>ichido apply</code> undoes
          what is changed here.
        </Notice>
      )}
      {rollout && (
        <Notice tone="warn">
          A guarded rollout of {moduleLabel(rollout.spec)} is {rollout.state}. Nothing else can be deployed
          until it ends. <a href={links.transform(name)}>See the rollout</a>
        </Notice>
      )}
      {overtaken && (
        <Conflict base={base} current={current} onMerge={() => putOnTop(base, current)} onDiscard={discard} />
      )}
      <Errors.Provider value={errors}>
        <div class="deploy">
          <SpecFields
            name={base ? undefined : { value: name, onChange: rename }}
            draft={draft}
            edit={change}
            onChosen={onChosen}
            hasState={base?.spec.state}
          />
          <div class="stack">
            <Card title={base ? "Your changes" : "Ready?"}>
              <div class="body stack">
                {base && <SpecDiff before={base.spec} after={spec} />}
                {!base && <p class="muted">{STARTS_FROM[draft.startKind]}</p>}
                {base && <GuardFields guard={guard} onChange={(to) => update(() => ({ guard: to }))} />}
                {guard && current && current.status.state !== "running" && (
                  <Notice tone="warn">
                    {name} is {current.status.state}. The candidate is tried only on records that {name}{" "}
                    processes, and is rejected if there are too few by the deadline.
                  </Notice>
                )}
                {errors[FORM] && <Notice tone="bad">{errors[FORM]}</Notice>}
                <div class="row">
                  <Button
                    kind="primary"
                    busy={busy}
                    disabled={Boolean(overtaken || unchanged || rollout)}
                    onClick={deploy}
                  >
                    {guard ? "Start guarded rollout" : "Deploy"}
                  </Button>
                  <Button onClick={() => leave(base ? links.transform(name) : links.overview)}>Cancel</Button>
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
