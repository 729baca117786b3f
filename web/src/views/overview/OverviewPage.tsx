import { type Snapshot, useCanWrite } from "../../api/live";
import type { Transform } from "../../api/types";
import { compact, exact, plural, rate } from "../../lib/format";
import { isStopped, matches, toneOf, troubleFirst } from "../../lib/health";
import { links, navigate, setQuery } from "../../lib/router";
import { LinkButton } from "../../ui/actions";
import { Search } from "../../ui/fields";
import { Badge, Card, Empty, PageHead, Stats } from "../../ui/layout";
import { Attention } from "./Attention";
import { FlowGraph } from "./FlowGraph";
import { GettingStarted } from "./GettingStarted";
import { HostList, TransformList } from "./lists";

function Totals({ snapshot: { transforms, cluster } }: { snapshot: Snapshot }) {
  const total = (of: (status: Transform["status"]) => number) =>
    transforms.reduce((sum, { status }) => sum + of(status), 0);
  const running = total(({ state }) => Number(state === "running"));
  const errors = total((status) => status.rate_errors);
  const alive = cluster.hosts.filter((host) => host.alive).length;
  const gone = cluster.hosts.length - alive;
  return (
    <Stats
      items={[
        {
          label: "Running",
          value: exact(running),
          note: `of ${plural(transforms.length, "transform")}`,
          tone: transforms.some(isStopped) && "bad",
        },
        {
          label: "Throughput",
          value: rate(total((status) => status.rate_in)),
          note: `${rate(total((status) => status.rate_out))} out`,
        },
        { label: "Lag", value: compact(total((status) => status.lag ?? 0)), note: "records" },
        { label: "Errors", value: rate(errors), tone: errors > 0 && "warn" },
        {
          label: "Hosts",
          value: exact(alive),
          note: gone ? `alive, ${gone} gone` : "alive",
          tone: gone > 0 && "warn",
        },
      ]}
    />
  );
}

export function OverviewPage({ snapshot, search }: { snapshot: Snapshot; search: string }) {
  const canWrite = useCanWrite();
  const hosts = <HostList cluster={snapshot.cluster} />;
  if (snapshot.transforms.length === 0) {
    return (
      <>
        <GettingStarted />
        {hosts}
      </>
    );
  }

  const all = troubleFirst(snapshot.transforms);
  const troubled = all.filter((transform) => ["bad", "warn"].includes(toneOf(transform)));
  const found = all.filter((transform) => matches(transform, search));
  const openFirst = (event: Event) => {
    event.preventDefault();
    if (found[0]) navigate(links.transform(found[0].name));
  };
  return (
    <>
      <PageHead
        title="Overview"
        badge={troubled.length === 0 && snapshot.cluster.kafka.ok && <Badge tone="good">No trouble</Badge>}
      >
        <form class="grow" onSubmit={openFirst}>
          <Search label="Find a transform or topic" value={search} onChange={(q) => setQuery({ q })} />
        </form>
        {canWrite && (
          <LinkButton kind="primary" icon="plus" href={links.deploy}>
            Deploy
          </LinkButton>
        )}
      </PageHead>
      {troubled.length > 0 && <Attention transforms={troubled} />}
      <Totals snapshot={snapshot} />
      {found.length > 0 && <FlowGraph transforms={found} />}
      <Card title="Transforms" note={search ? `${found.length} of ${all.length}` : String(all.length)}>
        {found.length > 0 ? <TransformList transforms={found} /> : <Empty>Nothing matches “{search}”.</Empty>}
      </Card>
      {hosts}
    </>
  );
}
