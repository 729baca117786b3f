package blackbox

import (
	"fmt"
	"slices"
	"testing"

	"ichido/tests/harness"
)

// setLimit changes a limit of a running host, such as "--fsize=0:". Only raising a hard one needs privileges.
func setLimit(t *testing.T, host *harness.Host, limit string) {
	t.Helper()
	mustSucceed(t, harness.Command{Path: "prlimit", Args: []string{"--pid", fmt.Sprint(host.Pid()), limit}})
}

func hasProblem(t harness.Transform, code string) bool {
	return slices.ContainsFunc(t.Status.Problems, func(p harness.StatusProblem) bool { return p.Code == code })
}

func TestHostWithAFullDiskStaysOutOfTheGroup(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	full := w.startHost()
	healthyID, fullID := hostID(t, w.host), hostID(t, full)
	spec := w.counterSpec(4)
	w.put("t", spec)
	group := w.waitOwners("t", 2, 2).Status.Group
	load := w.startStream(spec.Inputs[0], countedKeys)

	setLimit(t, full, "--fsize=0:")
	wantEqual(t, "the host with the problem", w.waitProblem("t", "state-unavailable").Host, fullID)
	w.waitFor("t", "to run on the healthy host alone", func(t harness.Transform) bool {
		return !slices.ContainsFunc(t.Status.Partitions, func(p harness.Partition) bool { return p.Host != healthyID || p.State != "running" })
	})
	generation := w.groupGeneration(group)
	// At the stream's pace, this outlasts several of the other host's tries.
	w.waitRecords(spec.Outputs[0], len(w.read(spec.Inputs[0]))+10_000)
	wantEqual(t, "the group's generation", w.groupGeneration(group), generation)
	wantEqual(t, "the problem is still shown", hasProblem(w.transform("t"), "state-unavailable"), true)

	setLimit(t, full, "--fsize=unlimited:")
	w.waitOwners("t", 2, 2)
	load.finish()
	w.drain("t")
	w.wantCounts(spec)
}

func TestHostAdmitsTheWorkersThatFit(t *testing.T) {
	t.Parallel()
	// Threads' stacks count as data. A limit on threads themselves would bind all of the user's processes.
	for name, limit := range map[string]func(*testing.T, *harness.Host){
		"descriptors": func(t *testing.T, host *harness.Host) { setLimit(t, host, "--nofile=384:384") },
		"memory":      func(t *testing.T, host *harness.Host) { noError(t, host.CapMemory(1024)) },
	} {
		t.Run(name, func(t *testing.T) {
			const most = 100
			w := newWorld(t)
			spec := w.pipe("t", "identity", 1)
			limit(t, w.host)
			w.send(spec.Inputs[0], "first")

			var admitted []string
			refused := ""
			for _, name := range numbered("t", most) {
				w.put(name, spec)
				now := w.waitFor(name, "to work or be refused", func(t harness.Transform) bool {
					return offsetOf(t, 0) == 1 || t.Status.State == "failing"
				})
				if now.Status.State == "failing" {
					t.Logf("%d fit, and then: %+v", len(admitted), now.Status.Problems)
					wantEqual(t, "the problem is host-resources", hasProblem(now, "host-resources"), true)
					refused = name
					break
				}
				admitted = append(admitted, name)
			}
			wantEqual(t, "several fit, but not all", len(admitted) >= 2 && refused != "", true)

			w.send(spec.Inputs[0], "second")
			for _, name := range admitted {
				wantEqual(t, "the state of "+name, w.drain(name).Status.State, "running")
			}
			for _, name := range admitted {
				noError(t, w.host.API.Delete(name))
			}
			w.waitState(refused, "running")
			w.drain(refused)
			wantEqual(t, "the outputs", len(w.read(spec.Outputs[0])), 2*(len(admitted)+1))
		})
	}
}
