import { useState } from "preact/hooks";
import { commands } from "../../api/routes";
import type { Place, Revision, Transform } from "../../api/types";
import { place } from "../../lib/format";
import { links, navigate } from "../../lib/router";
import { Confirm } from "../../ui/actions";
import { CheckField, TextField } from "../../ui/fields";
import { SpecDiff } from "../../ui/SpecDiff";
import { RecordAt } from "./RecordAt";

export function RollbackDialog({ transform: { name, spec }, to }: { transform: Transform; to: Revision }) {
  return (
    <Confirm
      title={`Roll ${name} back to revision ${to.revision}?`}
      verb="Roll back"
      run={() => commands.rollBack(name, to.revision)}
      done={`Rolled ${name} back to revision ${to.revision}.`}
    >
      <p>It goes on from where it is now. What it has written stays.</p>
      <SpecDiff before={spec} after={to.spec} />
    </Confirm>
  );
}

export function SkipDialog({ transform: { name, spec }, at }: { transform: Transform; at: Place }) {
  const [keep, setKeep] = useState<boolean | undefined>(Boolean(spec.dead_letter_topic));
  return (
    <Confirm
      title={`Skip ${place(at)}?`}
      verb="Skip record"
      destroys={!keep}
      run={() => commands.skip(name, { ...at, dead_letter: keep === true })}
      done={`Skipping ${place(at)}.`}
    >
      <p>
        {name} goes on with the next record.{" "}
        {keep ? "This one can be redriven later." : <strong>This one will have no output.</strong>}
      </p>
      {spec.dead_letter_topic && (
        <CheckField
          label={`Keep it as a dead letter in ${spec.dead_letter_topic}`}
          value={keep}
          onChange={setKeep}
        />
      )}
      <RecordAt at={at} />
    </Confirm>
  );
}

export function DeleteDialog({ transform: { name, spec } }: { transform: Transform }) {
  const [typed, setTyped] = useState("");
  const run = async () => {
    await commands.deleteTransform(name);
    navigate(links.overview);
  };
  return (
    <Confirm
      title={`Delete ${name}?`}
      verb="Delete"
      destroys
      ready={typed.trim() === name}
      run={run}
      done={`Deleted ${name}.`}
    >
      <p>
        Its offsets{spec.state && ", state"} and revisions are removed for good. Your topics stay. A transform
        deployed under this name later starts afresh, and may process the same records again.
      </p>
      <TextField label={`Type ${name} to confirm`} value={typed} onChange={setTyped} />
    </Confirm>
  );
}
