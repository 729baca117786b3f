import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useKafkaDown } from "../api/live";
import type { Loaded } from "../api/poll";
import { ago, dateTime, instant } from "../lib/format";
import { stateTone, type Tone } from "../lib/health";
import { Icon } from "./Icon";

export interface Parent {
  children?: ComponentChildren;
}

export function PageHead(
  props: Parent & { title: string; badge?: ComponentChildren; about?: ComponentChildren },
) {
  return (
    <header class="page-head">
      <div>
        <div class="row">
          <h1>{props.title}</h1>
          {props.badge}
        </div>
        {props.about && <div class="row muted about">{props.about}</div>}
      </div>
      {props.children && <div class="row">{props.children}</div>}
    </header>
  );
}

export function Card(
  props: Parent & { title: string; note?: ComponentChildren; tools?: ComponentChildren; tone?: Tone },
) {
  const id = useId();
  return (
    <section class="card" data-tone={props.tone} aria-labelledby={id}>
      <header>
        <div class="row">
          <h2 id={id}>{props.title}</h2>
          {props.note && <span class="muted">{props.note}</span>}
        </div>
        {props.tools && <div class="row">{props.tools}</div>}
      </header>
      {props.children}
    </section>
  );
}

export const Badge = ({ tone = "quiet", children }: Parent & { tone?: Tone }) => (
  <span class="badge" data-tone={tone}>
    {children}
  </span>
);

export const StateBadge = ({ state }: { state: string }) => (
  <span class="badge state" data-tone={stateTone(state)}>
    {state}
  </span>
);

export const Notice = ({ tone, children }: Parent & { tone: Tone }) => (
  <div class="notice" data-tone={tone} role={tone === "bad" ? "alert" : "status"}>
    <Icon name={tone === "good" ? "check" : "alert"} />
    <div>{children}</div>
  </div>
);

export const Empty = ({ children }: Parent) => <p class="empty">{children}</p>;

export const When = ({ at }: { at: number }) => <time title={instant(at)}>{ago(at)}</time>;

export function Stats({
  items,
}: {
  items: { label: string; value: string; note?: string; tone?: Tone | false }[];
}) {
  return (
    <dl class="stats">
      {items.map(({ label, value, note, tone }) => (
        <div key={label} data-tone={tone || undefined}>
          <dt>{label}</dt>
          <dd>
            <strong>{value}</strong> <span class="muted">{note}</span>
          </dd>
        </div>
      ))}
    </dl>
  );
}

/** The classes are `number`, and `wide` for a column that a phone leaves out. */
type Column = [name: string, classes?: string];

export function Table({ label, columns, children }: Parent & { label: string; columns: (Column | false)[] }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll a wide table
    <div class="table-frame" tabIndex={0}>
      <table aria-label={label}>
        <thead>
          <tr>
            {columns
              .filter((column) => column !== false)
              .map(([name, style]) => (
                <th key={name} scope="col" class={style}>
                  {name}
                </th>
              ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

/** Shows what was loaded, with the error above it if it could not be refreshed. */
export function Await<T>({
  loaded,
  children,
}: {
  loaded: Loaded<T>;
  children: (data: T) => ComponentChildren;
}) {
  const { data, at, error } = loaded;
  const kafkaDown = useKafkaDown();
  // A host or a Kafka that is out of reach is reported once, above the page.
  const outage = error?.status === 0 || (kafkaDown && error?.status === 503);
  return (
    <>
      {error && !outage && (
        <Notice tone="warn">
          <p class="sentence">{error.message}</p>
        </Notice>
      )}
      {error && at !== undefined && <p class="body muted">As it was at {dateTime(at)}.</p>}
      {data !== undefined && children(data)}
      {data === undefined && !error && <Empty>Loading…</Empty>}
      {data === undefined && outage && <Empty>This cannot be read during the outage.</Empty>}
    </>
  );
}

export function useWidth<T extends HTMLElement>() {
  const ref = useRef<T>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return;
    setWidth(element.clientWidth);
    const observer = new ResizeObserver(() => setWidth(element.clientWidth));
    observer.observe(element);
    return () => observer.disconnect();
  }, []);
  return [ref, width] as const;
}
