import { useState } from "preact/hooks";
import { useCanWrite, useHostName } from "../../api/live";
import type { Transform } from "../../api/types";
import { place, plural } from "../../lib/format";
import { type Halted, haltedPartitions, haltedRecord } from "../../lib/health";
import { Button } from "../../ui/actions";
import { Badge, Card } from "../../ui/layout";
import { LongText } from "../../ui/values";
import { RecordAt } from "./RecordAt";
import { WaysOut } from "./WaysOut";

const SHOWN_AT_FIRST = 2;

function HaltCard({ transform, halted }: { transform: Transform; halted: Halted }) {
  const { code, kind, offset, message, remedy } = halted.halt;
  const record = haltedRecord(halted);
  return (
    <Card
      tone="bad"
      title={`Halted at ${place({ ...halted, offset })}`}
      tools={useCanWrite() && <WaysOut transform={transform} halted={halted} />}
    >
      <div class="body halves">
        <div class="stack tight">
          <h3>
            The error <Badge tone="bad">{kind ? `${code}: ${kind}` : code}</Badge>
          </h3>
          <LongText text={message} lines={10} />
          <p class="muted">{remedy}</p>
        </div>
        {record && (
          <div class="stack tight">
            <h3>The record</h3>
            <RecordAt at={record} />
          </div>
        )}
      </div>
    </Card>
  );
}

export function Troubles({ transform }: { transform: Transform }) {
  const [all, setAll] = useState(false);
  const canWrite = useCanWrite();
  const hostName = useHostName();
  const { problems } = transform.status;
  const halts = haltedPartitions(transform);
  const shown = all ? halts : halts.slice(0, SHOWN_AT_FIRST);
  return (
    <>
      {problems.length > 0 && (
        <Card
          tone="bad"
          title="Failing"
          note="It keeps trying."
          tools={canWrite && <WaysOut transform={transform} />}
        >
          <div class="body stack">
            {problems.map(({ host, code, message }) => (
              <div key={`${host} ${code} ${message}`} class="stack tight">
                <h3>
                  On {hostName(host)} <Badge tone="bad">{code}</Badge>
                </h3>
                <LongText text={message} lines={10} />
              </div>
            ))}
          </div>
        </Card>
      )}
      {shown.map((halted) => (
        <HaltCard key={`${halted.topic}/${halted.partition}`} transform={transform} halted={halted} />
      ))}
      {shown.length < halts.length && (
        <Button onClick={() => setAll(true)}>
          Show {plural(halts.length - shown.length, "more halted partition")}
        </Button>
      )}
    </>
  );
}
