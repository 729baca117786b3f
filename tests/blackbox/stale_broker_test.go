package blackbox

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"ichido/tests/harness"
	"ichido/tests/proxy"
)

// A broker that is behind still answers: from a log that ends too soon, or without the newest topic.
// The proxy changes the questions, so that a healthy broker gives those answers.

// understateEnd has a topic seem to end where it begins.
func understateEnd(between *proxy.Proxy, topic string) (stop func()) {
	const earliest = -2
	return between.Alter(func(request kmsg.Request) bool {
		list, is := request.(*kmsg.ListOffsetsRequest)
		if !is || list.Topics[0].Topic != topic {
			return false
		}
		list.Topics[0].Partitions[0].Timestamp = earliest
		return true
	})
}

func staleEndOfAChangelog(t *testing.T, w *world, between *proxy.Proxy) {
	spec := w.counterSpec(1)
	w.produce(spec.Inputs[0], keyed("k", ""))
	w.put("t", spec)
	w.drain("t")
	defer understateEnd(between, w.changelogOf("t"))()
	w.pauseAndReset("t", harness.Reset{To: "latest", State: "keep"})
	w.produce(spec.Inputs[0], keyed("k", ""))
	w.drain("t")
	w.wantValues(spec.Outputs[0], "1", "2")
}

func staleEndOfTheReceipts(t *testing.T, w *world, between *proxy.Proxy) {
	topic := w.topic("payments", 1)
	pay := func() {
		w.wantStatus(200, "POST", "/v1/topics/"+topic+"/records", `{"records": [{"value": "pay"}]}`, "Idempotency-Key: once")
	}
	pay()
	defer understateEnd(between, w.internal("receipts"))()
	pay()
	w.wantValues(topic, "pay")
}

// A load that fails near the end is tried again, and told of an earlier end. Folded a second time,
// the refused deletion would find the module unused, and succeed.
func staleEndOfTheCatalog(t *testing.T, w *world, between *proxy.Proxy) {
	w.put("t", w.pipe("t", "identity", 1))
	wantProblem(t, w.host.API.DeleteVersion("identity", 1), 409, "module-in-use")
	noError(t, w.host.API.Delete("t"))
	w.upload("puppet")
	w.host.Kill()

	catalog := w.internal("catalog")
	id := w.topicID(catalog)
	ends, err := w.kafka.EndOffsets(catalog)
	noError(t, err)
	var denials atomic.Int32
	understated := make(chan func(), 1)
	defer between.Alter(func(request kmsg.Request) bool {
		fetch := fetchOf(request, id)
		if fetch == nil {
			return false
		}
		fetch.PartitionMaxBytes = 1 // one batch at a time
		// A host believes the second denial.
		if fetch.FetchOffset == ends[0]-1 && denials.Load() < 2 {
			fetch.FetchOffset += 1000
			if denials.Add(1) == 2 {
				understated <- understateEnd(between, catalog)
			}
		}
		return true
	})()
	noError(t, w.host.Restart())
	wantContains(t, "the host's log", w.host.Log(), "no longer holds the offset asked for")
	stopUnderstating := <-understated
	stopUnderstating()

	// A write is answered only when all before it has been read.
	w.uploadAs("later", guestBytes(t, "puppet"))
	_, err = w.host.API.Download("identity", 1)
	noError(t, err)
}

func staleDenialOfAnOffset(t *testing.T, w *world, between *proxy.Proxy) {
	spec := w.pipe("t", "identity", 1)
	in := spec.Inputs[0]
	w.send(in, "before")
	w.put("t", spec)
	w.drain("t")
	id := w.topicID(in)
	stop := between.Alter(func(request kmsg.Request) bool {
		fetch := fetchOf(request, id)
		if fetch == nil {
			return false
		}
		fetch.FetchOffset += 1000
		return true
	})
	defer stop()
	remedy := w.waitHalt("t", "offset-out-of-range").Halt.Remedy
	wantEqual(t, "the remedy begins with what is harmless", strings.HasPrefix(remedy, "Pause and resume"), true)

	stop()
	w.send(in, "after")
	w.cli("pause", "t")
	w.resumeAndDrain("t")
	w.wantValues(spec.Outputs[0], "before", "after")
}

// Here each topic really is missing when the host first asks.
func staleDenialOfANewTopic(t *testing.T, w *world, between *proxy.Proxy) {
	lateTopic := func(name string) string {
		late := w.name(name)
		var questions atomic.Int32
		t.Cleanup(between.Alter(func(request kmsg.Request) bool {
			metadata, is := request.(*kmsg.MetadataRequest)
			isLate := func(topic kmsg.MetadataRequestTopic) bool { return topic.Topic != nil && *topic.Topic == late }
			if is && slices.ContainsFunc(metadata.Topics, isLate) && questions.Add(1) == 2 {
				if err := w.kafka.CreateTopic(late, 1); err != nil {
					t.Error(err)
				}
			}
			return false
		}))
		return late
	}
	spec := w.pipe("t", "identity", 1)
	spec.Inputs = []string{lateTopic("input")}
	w.deploy("t", spec)
	w.wantStatus(200, "GET", "/v1/topics/"+lateTopic("read")+"/records", nil)
	w.wantStatus(200, "POST", "/v1/topics/"+lateTopic("written")+"/records", `{"records": [{}]}`)
}
