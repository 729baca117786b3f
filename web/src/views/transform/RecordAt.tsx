import { usePoll } from "../../api/poll";
import { resources } from "../../api/routes";
import type { Place } from "../../api/types";
import { Await } from "../../ui/layout";
import { RecordDetail } from "../../ui/values";

export function RecordAt({ at }: { at: Place }) {
  return (
    <Await loaded={usePoll(resources.recordAt(at))}>
      {({ records: [record] }) =>
        // A read at an offset that has been deleted gives the next record that there is.
        record?.offset === at.offset ? (
          <RecordDetail record={record} />
        ) : (
          <p class="muted">Kafka no longer holds this record.</p>
        )
      }
    </Await>
  );
}
