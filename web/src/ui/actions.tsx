import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { type ApiError, asApiError } from "../api/http";
import { refreshAfterChange } from "../api/live";
import { Store, useStore } from "../lib/store";
import { Icon, type IconName } from "./Icon";
import { Notice, type Parent } from "./layout";

const TOAST_MS = 5000;

const currentToast = new Store<{ text: string; failed: boolean } | null>(null);
const currentDialog = new Store<ComponentChildren>(null);

/** A failure stays until it is dismissed. */
export function toast(text: string, failed = false): void {
  const shown = { text, failed };
  currentToast.set(shown);
  if (!failed) setTimeout(() => currentToast.value === shown && currentToast.set(null), TOAST_MS);
}

/** A dialog keeps the props it was opened with, so what is confirmed is what was shown. */
export const openDialog = (dialog: ComponentChildren): void => currentDialog.set(dialog);
export const closeDialog = (): void => currentDialog.set(null);

/** What it shows goes with it, so that nothing of one sign-in is left for the next. */
export function Overlays() {
  const shown = useStore(currentToast);
  useLayoutEffect(() => {
    currentToast.set(null);
    closeDialog();
  }, []);
  return (
    <>
      {useStore(currentDialog)}
      <div role="status">
        {shown && (
          <div class="toast" data-tone={shown.failed ? "bad" : "good"}>
            <Icon name={shown.failed ? "alert" : "check"} />
            <span>{shown.text}</span>
            <IconButton icon="close" label="Dismiss" onClick={() => currentToast.set(null)} />
          </div>
        )}
      </div>
    </>
  );
}

/** Runs one change at a time, and shows its effect before it counts as done. */
export function useChange() {
  const [busy, setBusy] = useState(false);
  const running = useRef(false);
  async function apply(
    change: () => Promise<unknown>,
    onDone: () => void,
    onError: (error: ApiError) => void,
  ) {
    if (running.current) return;
    running.current = true;
    setBusy(true);
    const error = await change().then(() => null, asApiError);
    await refreshAfterChange();
    running.current = false;
    setBusy(false);
    if (error) onError(error);
    else onDone();
  }
  return { busy, apply };
}

interface ButtonProps extends Parent {
  icon?: IconName;
  kind?: "primary" | "danger";
  disabled?: boolean;
}

/** Without `onClick` it submits its form. */
export function Button(props: ButtonProps & { onClick?: () => void; busy?: boolean }) {
  return (
    <button
      type={props.onClick ? "button" : "submit"}
      class={`button ${props.kind ?? ""}`}
      disabled={props.disabled}
      aria-busy={props.busy}
      onClick={props.onClick}
    >
      {props.busy ? <span class="spinner" /> : props.icon && <Icon name={props.icon} />}
      {props.children}
    </button>
  );
}

export const LinkButton = ({ href, icon, kind, children }: ButtonProps & { href: string }) => (
  <a class={`button ${kind ?? ""}`} href={href}>
    {icon && <Icon name={icon} />}
    {children}
  </a>
);

export const IconButton = ({
  icon,
  label,
  onClick,
}: {
  icon: IconName;
  label: string;
  onClick: () => void;
}) => (
  <button type="button" class="icon-button" aria-label={label} title={label} onClick={onClick}>
    <Icon name={icon} />
  </button>
);

interface Change {
  run: () => Promise<unknown>;
  /** What to say once it is done. */
  done: string;
}

/** A change that is easy to undo, and so needs no confirmation. `what` names it if it fails. */
export function ChangeButton({ run, done, what, ...button }: ButtonProps & Change & { what: string }) {
  const { busy, apply } = useChange();
  const onClick = () =>
    apply(
      run,
      () => toast(done),
      (error) => toast(`${what}: ${error.message}`, true),
    );
  return <Button {...button} busy={busy} onClick={onClick} />;
}

export function Confirm(
  props: Parent & Change & { title: string; verb: string; destroys?: boolean; ready?: boolean },
) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  const [error, setError] = useState<ApiError>();
  const { busy, apply } = useChange();
  useLayoutEffect(() => dialog.current?.showModal(), []);

  const close = () => dialog.current?.close();
  const submit = (event: Event) => {
    event.preventDefault();
    const onDone = () => {
      close();
      toast(props.done);
    };
    // The dialog may have been closed while the change was under way.
    const onError = (failure: ApiError) =>
      dialog.current?.open
        ? setError(failure)
        : toast(`${props.title.replace(/\?$/, "")}: ${failure.message}`, true);
    void apply(props.run, onDone, onError);
  };
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={closeDialog}>
      <form class="stack" onSubmit={submit}>
        <h2 id={id}>{props.title}</h2>
        {props.children}
        {error && <Notice tone="bad">{error.message}</Notice>}
        <div class="row end">
          <Button onClick={close}>Cancel</Button>
          <Button kind={props.destroys ? "danger" : "primary"} busy={busy} disabled={props.ready === false}>
            {props.verb}
          </Button>
        </div>
      </form>
    </dialog>
  );
}
