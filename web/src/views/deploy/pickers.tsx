import { useState } from "preact/hooks";
import type { Topic } from "../../api/types";
import type { Pair } from "../../lib/draft";
import { IconButton } from "../../ui/actions";
import { Field, type Labelled, VERBATIM } from "../../ui/fields";

/** The id of the form's list of the cluster's topics. */
export const KNOWN_TOPICS = "known-topics";

interface TopicsProps extends Labelled {
  value: string[];
  onChange: (topics: string[]) => void;
  known?: Topic[];
  disabled?: boolean;
}

export function TopicsField(props: TopicsProps) {
  const { value, onChange, known, disabled } = props;
  const [text, setText] = useState("");
  const add = (typed: string) => {
    const names = typed.split(/[\s,]+/).filter(Boolean);
    if (names.length > 0) onChange([...new Set([...value, ...names])]);
    setText("");
  };
  const onInput = (event: InputEvent & { currentTarget: HTMLInputElement }) => {
    const typed = event.currentTarget.value;
    const picked = !event.inputType || event.inputType === "insertReplacementText";
    if (picked || /[\s,]$/.test(typed)) add(typed);
    else setText(typed);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    add(text);
  };
  return (
    <Field {...props}>
      {(control) => (
        <div class="chips">
          {value.map((topic) => (
            <span key={topic} class="chip">
              <code class="clip">{topic}</code>
              {known && !known.some(({ name }) => name === topic) && (
                <span class="muted">{props.field === "outputs" ? "new" : "not found"}</span>
              )}
              {!disabled && (
                <IconButton
                  icon="close"
                  label={`Remove ${topic}`}
                  onClick={() => onChange(value.filter((other) => other !== topic))}
                />
              )}
            </span>
          ))}
          <input
            {...control}
            {...VERBATIM}
            list={KNOWN_TOPICS}
            placeholder={disabled ? "" : "Add a topic"}
            disabled={disabled}
            value={text}
            onInput={onInput}
            onKeyDown={onKeyDown}
            onBlur={() => add(text)}
          />
        </div>
      )}
    </Field>
  );
}

interface PairsProps extends Labelled {
  value: Pair[];
  onChange: (pairs: Pair[]) => void;
  placeholder: string;
}

/** Names and values, always with an empty row at the end to type in. */
export function PairsField(props: PairsProps) {
  const { value: pairs, onChange, label } = props;
  const rows = [...pairs, { name: "", value: "" }];
  const change = (index: number, to: Pair) =>
    onChange(index < pairs.length ? pairs.with(index, to) : [...pairs, to]);
  return (
    <Field {...props}>
      {(control) =>
        rows.map((pair, index) => (
          <div key={index} class="pair">
            <input
              {...(index === 0 && control)}
              {...VERBATIM}
              aria-label={`${label} name ${index + 1}`}
              placeholder="NAME"
              value={pair.name}
              onInput={(event) => change(index, { ...pair, name: event.currentTarget.value })}
            />
            <textarea
              {...VERBATIM}
              rows={1}
              aria-label={`${label} value ${index + 1}`}
              placeholder={props.placeholder}
              value={pair.value}
              onInput={(event) => change(index, { ...pair, value: event.currentTarget.value })}
            />
            {index < pairs.length && (
              <IconButton
                icon="close"
                label={`Remove ${pair.name}`}
                onClick={() => onChange(pairs.toSpliced(index, 1))}
              />
            )}
          </div>
        ))
      }
    </Field>
  );
}
