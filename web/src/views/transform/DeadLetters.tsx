import { useState } from "preact/hooks";
import { useCanWrite } from "../../api/live";
import { usePoll } from "../../api/poll";
import { commands, resources } from "../../api/routes";
import type { DeadLetter, Transform } from "../../api/types";
import { oneLine } from "../../lib/bytes";
import { moduleLabel, place } from "../../lib/format";
import { Button, Confirm, openDialog } from "../../ui/actions";
import { Disclosure } from "../../ui/Disclosure";
import { CheckField } from "../../ui/fields";
import { Await, Badge, Card, Empty, When } from "../../ui/layout";
import { LongText, RecordDetail } from "../../ui/values";

const NEWEST = 50;

function Letter({ letter: { record, error, redriven }, onOpen }: { letter: DeadLetter; onOpen: () => void }) {
  const summary = (
    <>
      <Badge tone={redriven ? "good" : "warn"}>{redriven ? "redriven" : error.kind}</Badge>
      <code class="muted wide">{error.timer ? `${error.timer} timer` : place(error)}</code>
      <code class="clip grow">{oneLine(error.message)}</code>
      <span class="muted wide">
        v{error.version}
        {record.timestamp != null && (
          <>
            , <When at={record.timestamp} />
          </>
        )}
      </span>
    </>
  );
  return (
    <Disclosure summary={summary} onOpen={onOpen}>
      <LongText text={error.message} lines={10} />
      <RecordDetail record={record} />
    </Disclosure>
  );
}

export function DeadLetters({ transform: { name, spec, status } }: { transform: Transform }) {
  const [following, setFollowing] = useState<boolean | undefined>(true);
  const loaded = usePoll(resources.deadLetters(name, NEWEST), 3000, !following);
  const letters = loaded.data?.letters ?? [];
  const run = async () => {
    await commands.redrive(name);
    setFollowing(true);
  };
  const confirm = () =>
    openDialog(
      <Confirm
        title={`Redrive the dead letters of ${name}?`}
        verb="Redrive"
        run={run}
        done="The redrive has begun."
      >
        <p>
          Every letter that has not been redriven runs once through <strong>{moduleLabel(spec)}</strong>, with
          the current settings. Its outputs come after those of newer records.
        </p>
      </Confirm>,
    );
  const tools = (
    <>
      {status.partitions.some(({ redriving }) => redriving) && <Badge tone="busy">redriving</Badge>}
      <CheckField label="Live" value={following} onChange={setFollowing} />
      {useCanWrite() && (
        <Button
          kind="primary"
          icon="undo"
          disabled={letters.every(({ redriven }) => redriven) && letters.length < NEWEST}
          onClick={confirm}
        >
          Redrive
        </Button>
      )}
    </>
  );
  return (
    <Card
      title="Dead letters"
      note={
        <>
          {letters.length === NEWEST ? `The newest ${NEWEST}` : letters.length} in{" "}
          <code>{spec.dead_letter_topic}</code>
        </>
      }
      tools={tools}
    >
      <Await loaded={loaded}>
        {() =>
          letters.length === 0 ? (
            <Empty>No dead letters.</Empty>
          ) : (
            letters.map((letter) => (
              <Letter key={place(letter.record)} letter={letter} onOpen={() => setFollowing(false)} />
            ))
          )
        }
      </Await>
    </Card>
  );
}
