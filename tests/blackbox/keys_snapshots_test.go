package blackbox

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestSnapshotKeepsKeysWithTheirState(t *testing.T) {
	t.Parallel()
	sideBySide(t, map[string]func(*world, string){
		"windows": openWindowsMoveToMorePartitions,
		"waiting": snapshotHoldsRoutedRecords,
		"clocked": snapshotNeedsItsTimeField,
	})
}

func snapshotNeedsItsTimeField(w *world, name string) {
	spec := w.totalsSpec(name, w.topic(name+"-in", 1))
	spec.Time.Field = "/at"
	w.put(name, spec)
	deploy := []string{
		"deploy", "--name", name + "-moved", "--module", spec.Module, "--set", "SUM=amount", "--snapshot", w.export(name),
		"--input", spec.Inputs[0], "--output", w.topic(name+"-moved", 1),
	}
	w.wantRefusal(deploy, "/at")
	w.cli(append(deploy, "--time-field", "/at")...)
}

// export pauses a transform, and returns the path of its snapshot.
func (w *world) export(name string) string {
	w.t.Helper()
	file := filepath.Join(w.t.TempDir(), "snapshot.jsonl")
	w.pause(name)
	w.cli("state", "export", name, "-o", file)
	return file
}

func openWindowsMoveToMorePartitions(w *world, name string) {
	want := windowTotals{}
	salesAt := func(seconds int) []*kgo.Record {
		return firstOf(30, func(i int) *kgo.Record {
			sale := keyedAt(seconds, fmt.Sprint("shop", i), fmt.Sprintf(`{"amount": %d}`, i))
			want.add(string(sale.Key), sale.Timestamp, time.Minute, i)
			return sale
		})
	}
	spec := w.totalsSpec(name, w.topic(name+"-in", 1))
	w.produce(spec.Inputs[0], salesAt(10)...)
	w.put(name, spec)
	w.drain(name)

	moved, wider := name+"-moved", w.topic(name+"-wider", 6)
	deploy := []string{
		"deploy", "--name", moved, "--module", spec.Module, "--set", "SUM=amount", "--snapshot", w.export(name),
		"--input", wider, "--output", w.topic(moved, 1), "--start", "earliest",
	}
	w.wantRefusal(append(deploy, "--tasks", "6"), "tasks")
	w.cli(deploy...)
	w.produce(wider, append(salesAt(20), keyedAt(65, "last", `{"amount": 0}`))...)
	w.wantTotals(moved, want)
	w.wantRouted(moved, true, 1)
}

// Between them, the old transform and the new one must handle each record once.
func snapshotHoldsRoutedRecords(w *world, name string) {
	spec := w.routedSpec(name)
	in, moved := spec.Inputs[0], name+"-moved"
	sent := w.haltTaskOfKeyA(name, spec)
	file := w.export(name)
	later := []*kgo.Record{placedOn(2, keyA, "a3"), placedOn(0, keyB, "b2")}
	w.produce(in, later...)
	w.cli("deploy", "--name", moved, "--module", spec.Module, "--set", "SCRIPT="+spec.Config["SCRIPT"], "--snapshot", file,
		"--input", in, "--output", spec.Outputs[0])
	w.drain(moved)
	w.wantChains(spec, sent, later)
	w.wantRouted(moved, true, 2)
}
