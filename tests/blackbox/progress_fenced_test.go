package blackbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"ichido/tests/harness"
	"ichido/tests/proxy"
)

// A fenced broker still answers, and lists no brokers. A librdkafka client that hears this drops its
// last address, and goes back to the first ones only if that broker's thread wins a race.
func hostOutlivesAFencedBroker(w *world, toController *proxy.Proxy) {
	spec := w.pipe("t", "identity", 1)
	w.deploy("t", spec)
	for _, round := range numbered("round ", 2) {
		w.makeBrokerThreadsLose()
		w.fenceBroker(toController)
		w.retryWrite("PUT", harness.TransformPath("t"), configured(spec, "EDITION="+round))
		noError(w.t, w.host.WaitReady())
		w.send(spec.Inputs[0], round)
		w.waitState("t", "running")
		w.drain("t")
	}
	w.wantCopy(spec.Inputs[0], spec.Outputs[0])
}

// makeBrokerThreadsLose puts the host on one core, where those threads run only when no other can.
// They end when the broker is fenced.
func (w *world) makeBrokerThreadsLose() {
	w.t.Helper()
	status, err := os.ReadFile("/proc/self/status")
	noError(w.t, err)
	core := regexp.MustCompile(`Cpus_allowed_list:\s*(\d+)`).FindStringSubmatch(string(status))[1]
	names, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/comm", w.host.Pid()))
	noError(w.t, err)
	slowed := 0
	for _, path := range names {
		// A thread may end at any moment, so failures only count in the end.
		thread := filepath.Base(filepath.Dir(path))
		_, _ = harness.Command{Path: "taskset", Args: []string{"--pid", "--cpu-list", core, thread}}.Run()
		if name, _ := os.ReadFile(path); string(name) == "rdk:broker1\n" {
			if result, err := (harness.Command{Path: "chrt", Args: []string{"--idle", "--pid", "0", thread}}).Run(); err == nil && result.Exit == 0 {
				slowed++
			}
		}
	}
	wantEqual(w.t, "the host has threads for the broker", slowed > 0, true)
}

// fenceBroker has the broker's heartbeats ask for it to be fenced, until the host has probed it.
func (w *world) fenceBroker(toController *proxy.Proxy) {
	w.t.Helper()
	const beatsBetweenProbes = 15
	waitListed := func(want int) {
		waitUntil(w.t, fmt.Sprintf("the broker to list %d brokers", want), func() error {
			ctx, cancel := context.WithTimeout(w.t.Context(), 5*time.Second)
			defer cancel()
			reply, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, w.kafka.Raw.SeedBrokers()[0])
			return errors.Join(err, harness.Unless(err == nil && len(reply.Brokers) == want))
		})
	}
	var beats atomic.Int32
	stop := toController.Alter(func(request kmsg.Request) bool {
		beat, is := request.(*kmsg.BrokerHeartbeatRequest)
		if is {
			beat.WantFence = true
			beats.Add(1)
		}
		return is
	})
	defer stop()
	waitListed(0)
	beats.Store(0)
	waitUntil(w.t, "more heartbeats", func() error { return harness.Unless(beats.Load() >= beatsBetweenProbes) })
	stop()
	waitListed(1)
}
