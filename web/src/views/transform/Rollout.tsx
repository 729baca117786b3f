import { useCanWrite } from "../../api/live";
import { commands } from "../../api/routes";
import type { Rollout, Transform } from "../../api/types";
import { exact, moduleLabel, place, plural } from "../../lib/format";
import { ChangeButton } from "../../ui/actions";
import { Card, When } from "../../ui/layout";
import { SpecDiff } from "../../ui/SpecDiff";
import { LongText } from "../../ui/values";

/** How long a rejection stays on the first tab. It stays among the revisions for good. */
const REJECTION_SHOWN_MS = 15 * 60_000;

export function Tally({ rollout: { tally, reason } }: { rollout: Rollout }) {
  return (
    <>
      {reason && <p class="sentence">{reason}</p>}
      <p class="muted">
        {plural(tally.records, "record")} tried: {plural(tally.failures, "failure")},{" "}
        {plural(tally.differences, "difference")}.
      </p>
      {tally.examples.length > 0 && (
        <LongText
          lines={6}
          text={tally.examples
            .map((example) => `${place(example)}  ${example.kind}: ${example.detail}`)
            .join("\n")}
        />
      )}
    </>
  );
}

export function CurrentRollout({ transform: { name, spec, rollout } }: { transform: Transform }) {
  const canWrite = useCanWrite();
  if (rollout?.state === "rejected" && Date.now() - (rollout.ended_at ?? 0) < REJECTION_SHOWN_MS) {
    return (
      <Card tone="warn" title={`Rollout of ${moduleLabel(rollout.spec)} rejected`} note="It wrote nothing.">
        <div class="body stack tight">
          <Tally rollout={rollout} />
        </div>
      </Card>
    );
  }
  if (rollout?.state !== "running") return null;
  const cancel = (
    <ChangeButton run={() => commands.cancelRollout(name)} done="Cancelled the rollout.">
      Cancel rollout
    </ChangeButton>
  );
  return (
    <Card
      tone="busy"
      title={`Trying ${moduleLabel(rollout.spec)}`}
      note={
        <>
          deadline <When at={rollout.deadline} />
        </>
      }
      tools={canWrite && cancel}
    >
      <div class="body stack tight">
        <label class="progress">
          <progress value={rollout.tally.records} max={rollout.guard.records} />
          {exact(rollout.tally.records)} of {exact(rollout.guard.records)}
        </label>
        <Tally rollout={rollout} />
        <SpecDiff before={spec} after={rollout.spec} />
      </div>
    </Card>
  );
}
