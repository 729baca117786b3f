import { usePoll } from "../../api/poll";
import { commands, resources } from "../../api/routes";
import type { Transform } from "../../api/types";
import { moduleLabel, plural } from "../../lib/format";
import { isRedrivable, MOST_LETTERS, mayBeMore } from "../../lib/letters";
import { Confirm } from "../../ui/actions";
import { Await, Notice } from "../../ui/layout";

export function RedriveDialog({ transform, onAsked }: { transform: Transform; onAsked: () => void }) {
  const { name, spec, status } = transform;
  const loaded = usePoll(resources.deadLetters(name, MOST_LETTERS), 3000);
  const letters = loaded.data?.letters ?? [];
  const count = letters.filter(isRedrivable).length;
  const more = mayBeMore(letters);
  const amount = plural(count, "letter") + (more ? " or more" : "");
  return (
    <Confirm
      title={`Redrive the dead letters of ${name}?`}
      verb="Redrive"
      ready={count > 0 || more}
      run={() => commands.redrive(transform).then(onAsked)}
      done={`Asked ${name} to redrive its dead letters.`}
    >
      <Await loaded={loaded}>
        {() => (
          <p>
            <strong>{amount}</strong> will run once through <strong>{moduleLabel(spec)}</strong>, with the
            current settings. The outputs come after those of newer records.
          </p>
        )}
      </Await>
      {status.state !== "running" && (
        <Notice tone="warn">
          {name} is {status.state}. A letter waits until its partition runs.
        </Notice>
      )}
    </Confirm>
  );
}
