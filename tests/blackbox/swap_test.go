package blackbox

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"ichido/tests/harness"
)

// configured returns the spec with further settings, given as name=value.
func configured(spec harness.Spec, settings ...string) harness.Spec {
	config := map[string]string{}
	maps.Copy(config, spec.Config)
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		config[name] = value
	}
	spec.Config = config
	return spec
}

// uploadNextPuppet stores a puppet that differs from the others only in its bytes.
func (w *world) uploadNextPuppet(mark string) int {
	w.t.Helper()
	return w.uploadAs("puppet", wasmPadded(guestBytes(w.t, "puppet"), mark)).Version
}

// groupGeneration finds the number that every rebalance raises. Kafka describes it to nobody,
// but accepts a member's heartbeat only with the right one.
func (w *world) groupGeneration(group string) int32 {
	w.t.Helper()
	described := w.describeGroup(group)
	wantEqual(w.t, "the group's state", described.State, "Stable")
	member := described.Members[0]
	for generation := range int32(100) {
		request := kmsg.NewPtrHeartbeatRequest()
		request.Group, request.Generation = group, generation
		request.MemberID, request.InstanceID = member.MemberID, member.InstanceID
		response, err := request.RequestWith(w.t.Context(), w.kafka.Raw)
		noError(w.t, err)
		if response.ErrorCode == 0 {
			return generation
		}
	}
	w.t.Fatalf("%s accepts no generation below 100", group)
	return 0
}

func stampOf(t *testing.T, record *kgo.Record, name string) int {
	t.Helper()
	number, err := strconv.Atoi(headerOf(record, "ichido."+name))
	if err != nil {
		t.Fatalf("no number in ichido.%s among %q", name, record.Headers)
	}
	return number
}

// waitStamped waits until this many partitions have an output of the revision.
func (w *world) waitStamped(topic string, revision, partitions int) {
	w.t.Helper()
	waitUntil(w.t, fmt.Sprint("outputs of revision ", revision), func() error {
		reached := map[int32]bool{}
		for _, r := range w.read(topic) {
			if stampOf(w.t, r, "revision") == revision {
				reached[r.Partition] = true
			}
		}
		if len(reached) < partitions {
			return fmt.Errorf("only partitions %v have some", reached)
		}
		return nil
	})
}

func wantRisingRevisions(t *testing.T, outputs []*kgo.Record) {
	t.Helper()
	highest := map[int32]int{}
	for _, r := range outputs {
		revision := stampOf(t, r, "revision")
		if revision < highest[r.Partition] {
			t.Fatalf("partition %d, offset %d: revision %d follows %d", r.Partition, r.Offset, revision, highest[r.Partition])
		}
		highest[r.Partition] = revision
	}
}

type handledRun struct {
	Module            string
	Revision, Version int
	From, To          int64
}

func (w *world) handledRuns(name, topic string, partition int32, offset int64) []handledRun {
	w.t.Helper()
	var reply struct{ Handled []handledRun }
	path := fmt.Sprintf("%s/handled?topic=%s&partition=%d&offset=%d", harness.TransformPath(name), topic, partition, offset)
	_, err := w.host.API.Call("GET", path, nil, &reply)
	noError(w.t, err)
	return reply.Handled
}

// wantHandledBy requires exactly these revisions to have handled an offset, in any order.
func (w *world) wantHandledBy(name, topic string, partition int32, offset int64, want ...int) (runs []handledRun) {
	w.t.Helper()
	waitUntil(w.t, fmt.Sprintf("offset %d of partition %d to be handled by %v", offset, partition, want), func() error {
		runs = w.handledRuns(name, topic, partition, offset)
		var got []int
		for _, run := range runs {
			if offset < run.From || offset >= run.To {
				return harness.GiveUp(fmt.Errorf("%+v does not hold it", run))
			}
			got = append(got, run.Revision)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			return fmt.Errorf("the answer is %+v", runs)
		}
		return nil
	})
	return runs
}

func TestHotSwapUnderLoad(t *testing.T) {
	t.Parallel()
	const partitions = 4
	w := newWorld(t)
	other := w.via(w.startHost())
	spec := configured(w.pipe("t", "puppet", partitions), "TAG=first")
	spec.Stamp = true
	in, out := spec.Inputs[0], spec.Outputs[0]
	w.put("t", spec)
	group := w.waitOwners("t", 2, 2).Status.Group
	generation := w.groupGeneration(group)
	load := w.startStream(in, roundRobin(partitions))

	revisions := []struct {
		tag     string
		version int
		deploy  func()
	}{
		{"first", 1, func() {}},
		{"config", 1, func() { other.put("t", configured(spec, "TAG=config")) }},
		{"code", 2, func() {
			next := configured(spec, "TAG=code")
			next.Version = w.uploadNextPuppet("second")
			w.put("t", next)
		}},
		{"first", 1, func() { other.cli("rollback", "t", "--to", "1") }},
		{"cli", 2, func() { w.cli("deploy", "--name", "t", "--version", "2", "--set", "TAG=cli") }},
	}
	for i, revision := range revisions {
		revision.deploy()
		w.waitStamped(out, i+1, partitions)
	}
	load.finish()
	w.drain("t")
	w.wantCopy(in, out)
	wantEqual(t, "the group's generation", w.groupGeneration(group), generation)

	inputs, outputs := w.read(in), w.read(out)
	wantRisingRevisions(t, outputs)
	for i, r := range outputs {
		source, number := inputs[i], stampOf(t, r, "revision")
		revision := revisions[number-1]
		wantEqual(t, "an output's stamp",
			[]any{headerOf(r, "tag"), headerOf(r, "ichido.transform"), stampOf(t, r, "version"),
				headerOf(r, "ichido.source.topic"), stampOf(t, r, "source.partition"), stampOf(t, r, "source.offset")},
			[]any{revision.tag, "t", revision.version, in, int(source.Partition), int(source.Offset)})
		atEdge := i == 0 || i == len(outputs)-1 ||
			stampOf(t, outputs[i-1], "revision") != number || stampOf(t, outputs[i+1], "revision") != number
		if atEdge {
			run := other.wantHandledBy("t", in, source.Partition, source.Offset, number)[0]
			wantEqual(t, "the module that handled it", []any{run.Module, run.Version}, []any{"puppet", revision.version})
		}
	}
	w.wantHandledBy("t", in, 0, int64(len(inputs)))

	t.Log("a real rebalance does show in the generation, and the look-up outlives it")
	w.stopHost(other.host)
	w.waitOwners("t", 1, 1)
	wantEqual(t, "the generation has risen", w.groupGeneration(group) > generation, true)
	for partition := range int32(partitions) {
		w.wantHandledBy("t", in, partition, 0, 1)
	}
}

// The second host is held back by a secret that only the first has.
func TestLaggingHostNeverRunsAnOlderRevision(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t)
	lagging := w.startHost()
	ahead := w.newHost(harness.HostOptions{Env: []string{"ICHIDO_SECRET_KEY=only-here"}})
	noError(t, ahead.Restart())
	spec := w.pipe("t", "puppet", 2)
	spec.Stamp = true
	in, out := spec.Inputs[0], spec.Outputs[0]
	w.put("t", spec)
	w.waitOwners("t", 2, 2)
	load := w.startStream(in, roundRobin(2))
	w.waitStamped(out, 1, 2)

	needy := spec
	needy.Secrets = map[string]harness.Secret{"KEY": {Env: "ICHIDO_SECRET_KEY"}}
	w.put("t", needy)
	w.waitStamped(out, 2, 1)
	wantEqual(t, "the host with the problem", w.waitProblem("t", "secret-missing").Host, hostID(t, lagging))
	departed := hostID(t, ahead)
	w.stopHost(ahead)
	w.waitFor("t", "to fall behind on the lagging host", func(t harness.Transform) bool {
		stillAhead := slices.ContainsFunc(t.Status.Partitions, func(p harness.Partition) bool { return p.Host == departed })
		return !stillAhead && t.Status.Lag != nil && *t.Status.Lag > 2000
	})

	w.put("t", spec)
	w.waitStamped(out, 3, 2)
	load.finish()
	w.drain("t")
	w.wantCopy(in, out)
	wantRisingRevisions(t, w.read(out))
}

func hostID(t *testing.T, host *harness.Host) string {
	t.Helper()
	cluster, err := host.API.Cluster()
	noError(t, err)
	return cluster.Host
}
