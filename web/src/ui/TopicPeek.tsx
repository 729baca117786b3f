import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { usePoll } from "../api/poll";
import { resources } from "../api/routes";
import { oneLine } from "../lib/bytes";
import { dateTime, place } from "../lib/format";
import { Disclosure } from "./Disclosure";
import { CheckField } from "./fields";
import { Await, Card, Empty } from "./layout";
import { RecordDetail } from "./values";

/** A topic's newest committed records. Opening one stops the list, so that it is not pushed away. */
export function TopicPeek({
  topic,
  title,
  note,
}: {
  topic: string;
  title: string;
  note?: ComponentChildren;
}) {
  const [held, setHeld] = useState<string>();
  const following = held !== topic;
  const setFollowing = (follow?: boolean) => setHeld(follow ? undefined : topic);
  const loaded = usePoll(resources.records(topic, { last: 20 }), 2500, !following);
  return (
    <Card
      title={title}
      note={note}
      tools={<CheckField label="Live" value={following} onChange={setFollowing} />}
    >
      <Await loaded={loaded}>
        {({ records }) =>
          records.length === 0 ? (
            <Empty>No records yet.</Empty>
          ) : (
            records.toReversed().map((record) => (
              <Disclosure
                key={place(record)}
                onOpen={() => setFollowing(false)}
                summary={
                  <>
                    <code class="muted wide">{record.timestamp != null && dateTime(record.timestamp)}</code>
                    <code class="muted position">
                      p{record.partition} @ {record.offset}
                    </code>
                    {record.key != null && <code class="key clip">{oneLine(record.key)}</code>}
                    <code class="clip grow">{oneLine(record.value)}</code>
                  </>
                }
              >
                <RecordDetail record={record} />
              </Disclosure>
            ))
          )
        }
      </Await>
    </Card>
  );
}
