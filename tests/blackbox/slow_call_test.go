package blackbox

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"ichido/tests/proxy"
)

// refuseOldTransactions stands in for the broker's time-out, which takes ten seconds of a core to reach.
func (w *world) refuseOldTransactions(between *proxy.Proxy, age time.Duration) (stop func()) {
	var began atomic.Pointer[time.Time]
	return between.Alter(func(request kmsg.Request) bool {
		switch request := request.(type) {
		case *kmsg.AddPartitionsToTxnRequest:
			if strings.Contains(request.TransactionalID, w.cluster) {
				began.CompareAndSwap(nil, new(time.Now()))
			}
		case *kmsg.EndTxnRequest:
			if !strings.Contains(request.TransactionalID, w.cluster) {
				return false
			}
			if since := began.Swap(nil); since != nil && time.Since(*since) > age {
				request.ProducerEpoch--
				return true
			}
		}
		return false
	})
}

// The first timer opens a transaction, and the second spins. Tried again in the same way, it would never commit.
func callThatOutlastsATransaction(t *testing.T, w *world, between *proxy.Proxy) {
	spec := w.pipe("t", "puppet", 1)
	spec.State, spec.OnError, spec.Limits.RecordCPUMs = true, "skip", 1500
	w.deploy("t", spec)
	defer w.refuseOldTransactions(between, 2*time.Second)()
	w.send(spec.Inputs[0], `!timer wall quick 1; timer wall "!spin" 2; timer wall quick-too 3`)
	w.waitRecords(spec.Outputs[0], 2)
	w.wantValues(spec.Outputs[0], "timer wall 1", "timer wall 3")
}
