package blackbox

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"ichido/tests/harness"
)

// startFastHost adds a host whose wall clock is half a second ahead of ours.
func (w *world) startFastHost(env ...string) *harness.Host {
	w.t.Helper()
	library := filepath.Join(w.t.TempDir(), "fast_clock.so")
	mustSucceed(w.t, harness.Command{Path: "cc", Args: []string{"-shared", "-fPIC", "-o", library, "testdata/fast_clock.c", "-ldl"}})
	host := w.newHost(harness.HostOptions{Env: append(env, "LD_PRELOAD="+library)})
	noError(w.t, host.Restart())
	waitUntil(w.t, "a reply that is dated ahead", func() error {
		date, err := http.ParseTime(w.via(host).request("GET", "/healthz", nil).Header.Get("Date"))
		return errors.Join(err, harness.Unless(date.After(time.Now())))
	})
	return host
}

// Each host has the secret of only one transform, and so runs only that.
func TestLookUpsWaitForAWriterWithAFastClock(t *testing.T) {
	t.Parallel()
	const rounds = 300
	w := emptyWorld(t)
	noError(t, w.newHost(harness.HostOptions{Env: []string{"ICHIDO_SECRET_READER=reader-52c7e90b1d"}}).Restart())
	fast := w.via(w.startFastHost("ICHIDO_SECRET_WRITER=writer-9a41d6f03c"))
	w.upload("puppet")
	spec, changes := w.lookUpSpec("reader"), w.topic("changes", 1)
	spec.Secrets = map[string]harness.Secret{"S": {Env: "ICHIDO_SECRET_READER"}}
	w.produce(changes, keyed("first", "row"))
	fast.put("writer", harness.Spec{
		Module: "puppet", Inputs: []string{changes}, Outputs: spec.Tables,
		Secrets: map[string]harness.Secret{"S": {Env: "ICHIDO_SECRET_WRITER"}},
	})
	w.put("reader", spec)
	wantList(t, "at first", w.lookUp("reader", spec, "first"), []string{"row"})

	for _, number := range numbered("", rounds) {
		w.produce(changes, keyed(number, number))
		w.send(spec.Inputs[0], fmt.Sprintf("!lookup %s %s", spec.Tables[0], number))
		time.Sleep(10 * time.Millisecond) // so that the rounds span many of the writer's transactions
	}
	w.drain("reader")
	wantList(t, "the rows", valuesOf(w.read(spec.Outputs[0]))[1:], numbered("", rounds))
}
