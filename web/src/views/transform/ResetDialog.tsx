import { useState } from "preact/hooks";
import { ApiError, asApiError } from "../../api/http";
import { usePoll } from "../../api/poll";
import { commands, resources } from "../../api/routes";
import type { OffsetList, Reset, Transform } from "../../api/types";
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

type Offsets = OffsetList["offsets"];
type Moves = NonNullable<Reset["offsets"]>;

function OffsetFields(props: { offsets: Offsets; moves: Moves; onChange: (moves: Moves) => void }) {
  const { offsets, moves, onChange } = props;
  return (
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
            min={earliest}
            max={end}
            value={move?.offset}
            onChange={(to) =>
              onChange(to === undefined ? others : [...others, { topic, partition, offset: to }])
            }
          />
        );
      })}
    </div>
  );
}

/** The host resets only a paused transform. If it refuses, the pause is taken back, and `onResumed` told. */
async function pauseAndReset(transform: Transform, reset: Reset, onResumed: (now: Transform) => void) {
  if (transform.spec.paused) return commands.reset(transform, reset);
  const paused = await commands.pause(transform);
  try {
    return await commands.reset(paused, reset);
  } catch (thrown) {
    const { status, code, message } = asApiError(thrown);
    const refused = status >= 400 && status < 500;
    const resumed = refused && (await commands.resume(paused).catch(() => null));
    if (resumed) onResumed(resumed);
    const left = resumed ? "runs on, from where it was" : "was paused first, and has not been resumed";
    throw new ApiError(status, { code, detail: `${message}\n${transform.name} ${left}.` });
  }
}

export function ResetDialog(props: { transform: Transform }) {
  // Its own pause and resume are revisions too, which a second try must name.
  const [transform, setTransform] = useState(props.transform);
  const { name, spec } = transform;
  const loaded = usePoll(resources.offsets(name), 3000);
  // The one choice that moves nothing until the operator says what.
  const [target, setTarget] = useState<keyof typeof EFFECTS>("offsets");
  const [time, setTime] = useState("");
  const [moves, setMoves] = useState<Moves>([]);
  const [state, setState] = useState<"" | "keep" | "clear">("");

  const run = async () => {
    const to = target === "time" ? new Date(time).toISOString() : target;
    const reset = { ...(target === "offsets" ? { offsets: moves } : { to }), state: state || undefined };
    await pauseAndReset(transform, reset, setTransform);
  };
  const tooFew =
    target === "offsets" && state === "clear" && moves.length < (loaded.data?.offsets.length ?? 0);
  const placed = { earliest: true, latest: true, time: time !== "", offsets: moves.length > 0 }[target];
  return (
    <Confirm
      title={`Reset the offsets of ${name}?`}
      verb={spec.paused ? "Reset" : "Pause and reset"}
      destroys
      ready={placed && !tooFew && (!spec.state || state !== "")}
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
      {target === "offsets" && (
        <Await loaded={loaded}>
          {({ offsets }) => <OffsetFields offsets={offsets} moves={moves} onChange={setMoves} />}
        </Await>
      )}
      {spec.state && (
        <SelectField label="Its state" options={STATE_CHOICES} value={state} onChange={setState} />
      )}
      {tooFew && <Notice tone="warn">Clearing the state needs an offset for every partition.</Notice>}
      <Notice tone="warn">{EFFECTS[target]}</Notice>
    </Confirm>
  );
}
