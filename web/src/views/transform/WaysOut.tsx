import { usePoll } from "../../api/poll";
import { resources } from "../../api/routes";
import type { Transform } from "../../api/types";
import { type Halted, haltedRecord } from "../../lib/health";
import { links } from "../../lib/router";
import { rollbackTarget } from "../../lib/spec";
import { Button, LinkButton, openDialog } from "../../ui/actions";
import { RollbackDialog, SkipDialog } from "./dialogs";
import { ResetDialog } from "./ResetDialog";

const CAUSED_BY_CODE = ["record-failed", "timer-failed", "dead-letter-failed"];

/** The actions that can end a halt or, without `halted`, a failure. */
export function WaysOut({ transform, halted }: { transform: Transform; halted?: Halted }) {
  const { data } = usePoll(resources.revisions(transform.name), 5000);
  if (halted && !CAUSED_BY_CODE.includes(halted.halt.code)) {
    return (
      <Button kind="primary" onClick={() => openDialog(<ResetDialog transform={transform} />)}>
        Reset offsets
      </Button>
    );
  }
  // A list from before the latest change would offer a rollback one step too far.
  const revisions = data?.revisions[0]?.revision === transform.revision ? data.revisions : [];
  const earlier = rollbackTarget(transform.spec, revisions);
  const record = halted && haltedRecord(halted);
  return (
    <>
      {earlier && (
        <Button icon="undo" onClick={() => openDialog(<RollbackDialog transform={transform} to={earlier} />)}>
          Roll back
        </Button>
      )}
      {record && (
        <Button icon="skip" onClick={() => openDialog(<SkipDialog transform={transform} at={record} />)}>
          Skip record
        </Button>
      )}
      <LinkButton icon="edit" href={links.upgrade(transform.name)}>
        Deploy a fix
      </LinkButton>
    </>
  );
}
