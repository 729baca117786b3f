import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Transform } from "../../api/types";
import { NEW_SPEC, toDraft } from "../../lib/draft";
import { type Edit, keepEdit, keptEdit } from "../../lib/edits";

function untouched(current?: Transform): Edit {
  const base = current && { id: current.id, revision: current.revision, spec: current.spec };
  return { base, name: current?.name ?? "", draft: toDraft(base?.spec ?? NEW_SPEC), query: "" };
}

/** Applies the module and version that the address names, unless the edit has been there already. */
function withChoice(edit: Edit, query: URLSearchParams): Edit {
  if (edit.query === String(query)) return edit;
  const module = query.get("module") ?? edit.draft.module;
  const version = Number(query.get("version")) || edit.draft.version;
  return {
    ...edit,
    name: edit.name || module,
    draft: { ...edit.draft, module, version },
    query: String(query),
  };
}

/** The form's contents, which outlast leaving it. `resumed` says that they are from an earlier visit. */
export function useEdit(current: Transform | undefined, query: URLSearchParams) {
  const [resumed, setResumed] = useState(() => keptEdit(current) !== undefined);
  const [edit, setEdit] = useState(() => withChoice(keptEdit(current) ?? untouched(current), query));
  const touched = useRef(false);
  useLayoutEffect(() => {
    if (touched.current) keepEdit(current, edit);
  }, [edit]);

  const update = (change: (old: Edit) => Partial<Edit>) => {
    touched.current = true;
    setEdit((old) => ({ ...old, ...change(old) }));
  };
  const forget = () => {
    touched.current = false;
    keepEdit(current, undefined);
  };
  const discard = () => {
    forget();
    setResumed(false);
    setEdit({ ...untouched(current), query: String(query) });
  };
  return { edit, resumed, update, forget, discard };
}
