import { useState } from "preact/hooks";
import { usePoll } from "../../api/poll";
import { commands, resources } from "../../api/routes";
import type { Reset, Transform } from "../../api/types";
import { exact } from "../../lib/format";
import { Confirm } from "../../ui/actions";
import { Field, NumberField, Segments, SelectField } from "../../ui/fields";
import { Await, Notice } from "../../ui/layout";

const TARGETS = [
  ["offsets", "Offsets"],
  ["earliest", "Earliest"],
  ["latest", "Latest"],
  ["time", "A time"],
] as const;
const STATE_CHOICES = [
  ["", "Choose…"],
  ["keep", "Keep it"],
  ["clear", "Clear it"],
] as const;
const BOTH_WAYS = "Going back writes outputs a second time. Going forward leaves records unprocessed.";
const EFFECTS = {
  earliest: "Every record is processed again, so its outputs are written a second time.",
  latest: "The records that are waiting now are never processed.",
  time: BOTH_WAYS,
  offsets: BOTH_WAYS,
};

type Moves = NonNullable<Reset["offsets"]>;

function OffsetFields({
  name,
  moves,
  onChange,
}: {
  name: string;
  moves: Moves;
  onChange: (moves: Moves) => void;
}) {
  return (
    <Await loaded={usePoll(resources.offsets(name))}>
      {({ offsets }) => (
        <div class="halves">
          {offsets.map(({ topic, partition, offset, earliest, end }) => {
            const move = moves.find((other) => other.topic === topic && other.partition === partition);
            const others = moves.filter((other) => other !== move);
            return (
              <NumberField
                key={`${topic}/${partition}`}
                label={`${topic}/${partition}`}
                hint={`From ${exact(earliest)} to ${exact(end)}`}
                placeholder={`Stays at ${exact(offset)}`}
                value={move?.offset}
                onChange={(to) =>
                  onChange(to === undefined ? others : [...others, { topic, partition, offset: to }])
                }
              />
            );
          })}
        </div>
      )}
    </Await>
  );
}

export function ResetDialog({ transform: { name, spec } }: { transform: Transform }) {
  // The one choice that moves nothing until the operator says what.
  const [target, setTarget] = useState<keyof typeof EFFECTS>("offsets");
  const [time, setTime] = useState("");
  const [moves, setMoves] = useState<Moves>([]);
  const [state, setState] = useState<"" | "keep" | "clear">("");

  const run = async () => {
    const to = target === "time" ? new Date(time).toISOString() : target;
    if (!spec.paused) await commands.pause(name);
    await commands.reset(name, {
      ...(target === "offsets" ? { offsets: moves } : { to }),
      state: state || undefined,
    });
  };
  const placed = { earliest: true, latest: true, time: time !== "", offsets: moves.length > 0 }[target];
  return (
    <Confirm
      title={`Reset the offsets of ${name}?`}
      verb={spec.paused ? "Reset" : "Pause and reset"}
      destroys
      ready={placed && (!spec.state || state !== "")}
      run={run}
      done={`Reset ${name}. It stays paused until you resume it.`}
    >
      <Segments label="Reset to" options={TARGETS} value={target} onChange={setTarget} />
      {target === "time" && (
        <Field label="Time" hint={`In ${Intl.DateTimeFormat().resolvedOptions().timeZone}`}>
          {(control) => (
            <input
              {...control}
              type="datetime-local"
              step={1}
              onInput={(event) => setTime(event.currentTarget.value)}
            />
          )}
        </Field>
      )}
      {target === "offsets" && <OffsetFields name={name} moves={moves} onChange={setMoves} />}
      {spec.state && (
        <SelectField label="Its state" options={STATE_CHOICES} value={state} onChange={setState} />
      )}
      <Notice tone="warn">{EFFECTS[target]}</Notice>
    </Confirm>
  );
}
