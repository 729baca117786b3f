package blackbox

import (
	"slices"
	"strings"
	"testing"

	"ichido/tests/harness"
)

func (w *world) waitAdvice(name string, parts ...string) harness.Status {
	w.t.Helper()
	return w.waitFor(name, "advice that says "+strings.Join(parts, ", "), func(t harness.Transform) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(t.Status.Advice, part) })
	}).Status
}

func TestStatusSaysWhereASlowStagesTimeGoes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	slowRecords := slices.Repeat([]string{"!burn 5"}, 30_000)

	t.Run("an even backlog needs more workers", func(t *testing.T) {
		w := w.in(t)
		spec := w.pipe("even", "puppet", 3)
		for partition := range int32(3) {
			w.produce(spec.Inputs[0], onPartition(partition, slowRecords...)...)
		}
		w.put("even", spec)
		status := w.waitAdvice("even", "in the guest", "3 partitions", "--workers 2")
		wantEqual(t, "the worker's partitions", status.Workers[0].Assigned, 3)
		wantMatch(t, "the status", w.cli("status", "even"), `(?s)GUEST +STATE +KAFKA +OTHER +WAITING.*It is behind\.`)
		seconds, err := w.host.API.Metric("ichido_worker_seconds_total", `transform="even"`, `worker="0"`, `activity="guest"`)
		noError(t, err)
		wantEqual(t, "the guest has had time", seconds > 0, true)
		noError(t, w.host.API.Delete("even"))
	})

	t.Run("one hot partition does not", func(t *testing.T) {
		w := w.in(t)
		spec := w.pipe("hot", "puppet", 3)
		spec.Workers = 4
		for partition, count := range []int{1500, len(slowRecords), 1500} {
			w.produce(spec.Inputs[0], onPartition(int32(partition), slowRecords[:count]...)...)
		}
		w.deploy("hot", spec)
		status := w.waitAdvice("hot", spec.Inputs[0]+" partition 1 has", "spread the keys")
		wantEqual(t, "the busiest", status.Busiest.Partition, 1)
		w.waitFor("hot", "a worker with nothing to do", func(t harness.Transform) bool {
			return slices.ContainsFunc(t.Status.Workers, func(worker harness.Worker) bool {
				return worker.Assigned == 0 && worker.Time["waiting"] > 0.5
			})
		})

		_, err := w.host.API.Pause("hot")
		noError(t, err)
		wantEqual(t, "the advice while it is paused", w.waitState("hot", "paused").Status.Advice, "")
	})

	t.Run("a routed backlog shrinks as its hot task works", func(t *testing.T) {
		w := w.in(t)
		spec := w.pipe("routed", "puppet", 2)
		spec.State, spec.Tasks = true, 3
		for partition := range int32(2) {
			records := onPartition(partition, slowRecords...)
			for _, record := range records {
				record.Key = []byte("hot")
			}
			w.produce(spec.Inputs[0], records...)
		}
		w.put("routed", spec)
		status := w.waitAdvice("routed", "task ", "spread the keys")
		wantEqual(t, "the worker's tasks", status.Workers[0].Assigned, 3)
		w.waitFor("routed", "a lag that leaves out what it has handled", func(t harness.Transform) bool {
			rows := int64(0)
			for _, partition := range t.Status.Partitions {
				if partition.Lag != nil {
					rows += *partition.Lag
				}
			}
			return t.Status.Lag != nil && *t.Status.Lag > 1000 && *t.Status.Lag < rows-100
		})
	})
}
