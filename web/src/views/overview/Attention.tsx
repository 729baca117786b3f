import { useState } from "preact/hooks";
import type { Transform } from "../../api/types";
import { oneLine } from "../../lib/bytes";
import { compact, place, plural, rate } from "../../lib/format";
import { haltedPartitions, toneOf } from "../../lib/health";
import { adviceOn } from "../../lib/problems";
import { links } from "../../lib/router";
import { Button, LinkButton } from "../../ui/actions";
import { Icon } from "../../ui/Icon";
import { WaysOut } from "../transform/WaysOut";

const SHOWN_AT_FIRST = 3;

interface Diagnosis {
  what: string;
  why?: string;
  /** For trouble that no button ends: the tab that tells more. */
  see?: { tab: string; label: string };
}

function diagnose(transform: Transform): Diagnosis {
  const { status, spec } = transform;
  const [problem] = status.problems;
  const [halted, ...others] = haltedPartitions(transform);
  if (problem) return { what: `is failing. ${adviceOn(problem).title}.`, why: problem.message };
  if (halted) {
    const more = others.length > 0 ? ` and ${plural(others.length, "more partition")}` : "";
    return {
      what: `is halted at ${place({ ...halted, offset: halted.halt.offset })}${more}`,
      why: halted.halt.message,
    };
  }
  if (transform.rollout?.state === "waiting")
    return { what: "has a rollout that waits for a decision", see: { tab: "", label: "See differences" } };
  if (status.rate_errors === 0) {
    return {
      what: `is ${compact(status.lag)} records behind, reading ${rate(status.rate_in)}`,
      see: { tab: "", label: "See activity" },
    };
  }
  const what = `has records failing at ${rate(status.rate_errors)}`;
  return spec.on_error === "dead-letter"
    ? { what, see: { tab: "dead-letters", label: "See dead letters" } }
    : { what, see: { tab: "logs", label: "See logs" } };
}

function Trouble({ transform }: { transform: Transform }) {
  const { name } = transform;
  const { what, why, see } = diagnose(transform);
  const tone = toneOf(transform);
  // A failure is told of before a halt, so the ways out are the failure's.
  const halted = transform.status.problems.length > 0 ? undefined : haltedPartitions(transform)[0];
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
        {see && <LinkButton href={links.transform(name, see.tab)}>{see.label}</LinkButton>}
        {tone === "bad" && <WaysOut transform={transform} halted={halted} />}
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
