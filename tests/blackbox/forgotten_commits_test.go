package blackbox

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"ichido/tests/harness"
	"ichido/tests/proxy"
)

// countAndForget counts to 2, and has the coordinator seem to know only of the commit that counted 1.
// The host that then starts has a new disk, so it can learn of the second only from Kafka.
func countAndForget(w *world, between *proxy.Proxy, stopHost func()) (spec harness.Spec, remember func()) {
	spec = w.counterSpec(1)
	w.produce(spec.Inputs[0], keyed("k", ""))
	w.put("t", spec)
	group, earlier := w.drain("t").Status.Group, w.name("earlier")
	waitUntil(w.t, "a copy of the first commit", func() error {
		offsets, err := w.kafka.Admin.FetchOffsets(w.t.Context(), group)
		if err := errors.Join(err, harness.Unless(offsets[spec.Inputs[0]][0].At == 1)); err != nil {
			return err
		}
		return w.kafka.Admin.CommitAllOffsets(w.t.Context(), earlier, offsets.Offsets())
	})
	w.produce(spec.Inputs[0], keyed("k", ""))
	w.waitRecords(spec.Outputs[0], 2)
	stopHost()
	noError(w.t, w.host.Wipe())

	remember = between.Alter(func(request kmsg.Request) bool {
		fetch, is := request.(*kmsg.OffsetFetchRequest)
		if !is || fetch.Groups[0].Group != group {
			return false
		}
		fetch.Groups[0].Group = earlier
		return true
	})
	w.t.Cleanup(remember)
	w.produce(spec.Inputs[0], keyed("k", ""))
	noError(w.t, w.host.Restart())
	wantContains(w.t, "the halt", w.waitHalt("t", "offsets-expired").Halt.Message, "offset 2 or a later one was committed")
	w.wantValues(spec.Outputs[0], "1", "2")
	return spec, remember
}

func commitForgottenForAWhile(t *testing.T, w *world, between *proxy.Proxy) {
	spec, remember := countAndForget(w, between, func() {
		waitUntil(t, "the host's own record of the commit", func() error {
			return harness.Unless(strings.Contains(w.topicText(w.internal("commits")), `"offset":2,`))
		})
		w.host.Kill()
	})
	successor := w.pipe("successor", "identity", 1)
	successor.Inputs, successor.Start = spec.Inputs, fields{"group": w.transform("t").Status.Group}
	_, err := w.host.API.Put("successor", successor)
	wantProblem(t, err, 422, "invalid-spec", "no longer has that commit")

	remember()
	w.waitRecords(spec.Outputs[0], 3)
	w.wantValues(spec.Outputs[0], "1", "2", "3")

	noError(t, w.host.API.Delete("t"))
	waitUntil(t, "the record of its commits to be deleted", func() error {
		records := w.read(w.internal("commits"))
		return harness.Unless(records[len(records)-1].Value == nil)
	})
}

func commitForgottenForGood(_ *testing.T, w *world, between *proxy.Proxy) {
	spec, remember := countAndForget(w, between, func() { w.stopHost(w.host) })
	w.cli("pause", "t")
	noError(w.t, w.host.API.Reset("t", harness.Reset{Offsets: []harness.Offset{{Topic: spec.Inputs[0], Offset: 2}}, State: "keep"}))
	// The reset's own commit replaces what the coordinator has.
	w.waitState("t", "paused")
	remember()
	w.resumeAndDrain("t")
	w.wantValues(spec.Outputs[0], "1", "2", "3")
}
