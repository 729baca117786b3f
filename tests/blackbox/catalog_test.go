package blackbox

import (
	"context"
	"fmt"
	"testing"

	"ichido/tests/harness"
)

func TestHostWithAnEmptyDiskCarriesOn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.pipe("t", "identity", 1)
	before := w.deploy("t", spec)
	w.send(spec.Inputs[0], "a", "b")
	w.drain("t")

	w.host.Kill()
	noError(t, w.host.Wipe())
	w.send(spec.Inputs[0], "c")
	noError(t, w.host.Restart())
	after := w.drain("t")
	wantEqual(t, "the transform's id", after.ID, before.ID)
	wantEqual(t, "its spec", after.Spec, before.Spec)
	w.wantValues(spec.Outputs[0], "a", "b", "c")
}

func TestRecreatedTransformInheritsNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.pipe("t", "identity", 1)
	w.put("t", spec)
	spec.Config = map[string]string{"OLD": "setting"}
	w.send(spec.Inputs[0], "a", "b")
	w.deploy("t", spec)
	old := w.drain("t")

	wantEqual(t, "the deletion's status", w.request("DELETE", "/v1/transforms/t", nil).Status, 204)
	wantProblem(t, w.host.API.Delete("t"), 404, "not-found")
	spec.Config = nil
	w.put("t", spec)
	fresh := w.drain("t")
	w.wantValues(spec.Outputs[0], "a", "b", "a", "b")
	wantEqual(t, "the id is new", fresh.ID != old.ID, true)
	wantEqual(t, "the revision", fresh.Revision, 1)
	wantEqual(t, "the settings", len(fresh.Spec.Config), 0)
	wantEqual(t, "records counted", fresh.Status.RecordsIn, 2)
	waitUntil(t, "the old offsets to go", func() error {
		offsets, err := w.kafka.Admin.FetchOffsets(context.Background(), old.Status.Group)
		if len(offsets) > 0 {
			return fmt.Errorf("they are %v", offsets)
		}
		return ignoringMissingGroup(err)
	})
}

func TestCatalogThatCouldLoseEntriesIsRefused(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ setting, unsafe, safe string }{
		{"retention.ms", "604800000", "-1"},
		{"retention.bytes", "1000000000", "-1"},
	} {
		t.Run(c.setting, func(t *testing.T) {
			w := newWorld(t)
			w.upload("identity")
			w.stopHost(w.host)
			noError(t, w.kafka.SetTopicConfig(w.internal("catalog"), c.setting, c.unsafe))
			noError(t, w.host.Start())
			status, err := w.host.WaitExit(harness.Patience)
			noError(t, err)
			wantEqual(t, "the exit status", status, 1)
			wantContains(t, "the host's last words", w.host.LogTail(3), w.internal("catalog"), c.setting)

			noError(t, w.kafka.SetTopicConfig(w.internal("catalog"), c.setting, c.safe))
			noError(t, w.host.Restart())
			_, err = w.host.API.Download("identity", 1)
			noError(t, err)
		})
	}
}
