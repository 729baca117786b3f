import { useState } from "preact/hooks";
import { useCanWrite } from "../../api/live";
import type { Transform } from "../../api/types";
import { oneLine } from "../../lib/bytes";
import { place, plural, rate } from "../../lib/format";
import { haltedPartitions, toneOf } from "../../lib/health";
import { links } from "../../lib/router";
import { Button, LinkButton } from "../../ui/actions";
import { Icon } from "../../ui/Icon";
import { WaysOut } from "../transform/WaysOut";

const SHOWN_AT_FIRST = 3;

function diagnose(transform: Transform): { what: string; why?: string } {
  const { status, spec } = transform;
  const [problem] = status.problems;
  const [halted, ...others] = haltedPartitions(transform);
  if (problem) return { what: "is failing", why: problem.message };
  if (halted) {
    const more = others.length > 0 ? ` and ${plural(others.length, "more partition")}` : "";
    return {
      what: `is halted at ${place({ ...halted, offset: halted.halt.offset })}${more}`,
      why: halted.halt.message,
    };
  }
  const fate =
    spec.on_error === "dead-letter"
      ? `is sending records to ${spec.dead_letter_topic}`
      : "is skipping failed records";
  return { what: `${fate} at ${rate(status.rate_errors)}` };
}

function Trouble({ transform }: { transform: Transform }) {
  const canWrite = useCanWrite();
  const { name, spec } = transform;
  const { what, why } = diagnose(transform);
  const tone = toneOf(transform);
  const [tab, label] =
    spec.on_error === "dead-letter" ? ["dead-letters", "See dead letters"] : ["logs", "See logs"];
  return (
    <li class="trouble" data-tone={tone}>
      <Icon name="alert" />
      <div class="grow">
        <p>
          <a href={links.transform(name)}>{name}</a> {what}
        </p>
        {why && <code>{oneLine(why.split("\n")[0])}</code>}
      </div>
      <div class="row">
        {tone === "warn" && <LinkButton href={links.transform(name, tab)}>{label}</LinkButton>}
        {tone === "bad" && canWrite && (
          <WaysOut transform={transform} halted={haltedPartitions(transform)[0]} />
        )}
      </div>
    </li>
  );
}

export function Attention({ transforms }: { transforms: Transform[] }) {
  const [all, setAll] = useState(false);
  const shown = all ? transforms : transforms.slice(0, SHOWN_AT_FIRST);
  return (
    <section aria-label="Needs attention" class="stack tight">
      <ul class="stack tight">
        {shown.map((transform) => (
          <Trouble key={transform.id} transform={transform} />
        ))}
      </ul>
      {shown.length < transforms.length && (
        <Button onClick={() => setAll(true)}>Show {transforms.length - shown.length} more in trouble</Button>
      )}
    </section>
  );
}
