import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Icon } from "./Icon";
import type { Parent } from "./layout";

/** A row of a list that opens. What is inside is not rendered until then. */
export function Disclosure(props: Parent & { summary: ComponentChildren; onOpen?: () => void }) {
  const [open, setOpen] = useState(false);
  const onToggle = ({ currentTarget }: { currentTarget: HTMLDetailsElement }) => {
    setOpen(currentTarget.open);
    if (currentTarget.open) props.onOpen?.();
  };
  return (
    <details class="disclosure" onToggle={onToggle}>
      <summary>
        <Icon name="chevron" />
        {props.summary}
      </summary>
      {open && <div class="stack tight">{props.children}</div>}
    </details>
  );
}
