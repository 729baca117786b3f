package blackbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

// A broker lets a client that has been quiet exceed its quota by ten seconds' worth, so each
// backlog here is three times that.
const (
	quotaBytes     = 1 << 20
	quotaValueSize = 10_000
	quotaRecords   = 30 * quotaBytes / quotaValueSize
)

// setQuota limits the hosts whose client id is the cluster's name.
func (w *world) setQuota(name string, bytesPerSecond float64) {
	w.t.Helper()
	alter := func(op kadm.AlterClientQuotaOp) error {
		entity := kadm.ClientQuotaEntity{{Type: "client-id", Name: &w.cluster}}
		results, err := w.kafka.Admin.AlterClientQuotas(context.Background(), []kadm.AlterClientQuotaEntry{{Entity: entity, Ops: []kadm.AlterClientQuotaOp{op}}})
		for _, result := range results {
			err = errors.Join(err, result.Err)
		}
		return err
	}
	noError(w.t, alter(kadm.AlterClientQuotaOp{Key: name, Value: bytesPerSecond}))
	w.t.Cleanup(func() { _ = alter(kadm.AlterClientQuotaOp{Key: name, Remove: true}) })
}

// wantNothingAborted requires that a topic of one partition holds only committed records.
func (w *world) wantNothingAborted(topic string) {
	w.t.Helper()
	ends, err := w.kafka.EndOffsets(topic)
	noError(w.t, err)
	reader, err := w.kafka.New(kgo.ConsumeTopics(topic), kgo.KeepControlRecords())
	noError(w.t, err)
	defer reader.Close()
	ctx, cancel := context.WithTimeout(w.t.Context(), harness.Patience)
	defer cancel()
	written := 0
	for next := int64(0); next < ends[0]; {
		fetches := reader.PollFetches(ctx)
		noError(w.t, fetches.Err())
		for record := range fetches.RecordsAll() {
			if next = record.Offset + 1; !record.Attrs.IsControl() {
				written++
			}
		}
	}
	wantEqual(w.t, "the records written to "+topic+", against those committed", written, len(w.read(topic)))
}

// The hosts wait for their quotas side by side.
func TestQuotaSlowsATransformAndNothingMore(t *testing.T) {
	t.Parallel()
	backlogged := func(script string, stateful bool, count int) (*world, harness.Spec) {
		w := emptyWorld(t)
		w.startHost("-X", "client.id="+w.cluster)
		spec := configured(w.pipe("t", "puppet", 1), "SCRIPT="+script)
		spec.State = stateful
		var records []*kgo.Record
		for value := range slices.Chunk([]byte(incompressible(count*quotaValueSize)), quotaValueSize) {
			records = append(records, keyed(fmt.Sprint("key", len(records)), string(value)))
		}
		w.produce(spec.Inputs[0], records...)
		return w, spec
	}
	copying, copied := backlogged("pass", false, quotaRecords)
	crawling, crawled := backlogged("pass", false, quotaRecords/8)
	storing, stored := backlogged("put $key $value", true, quotaRecords)
	restoring, restored := backlogged("put $key $value", true, quotaRecords)
	restoring.put("t", restored)
	restoring.drain("t")
	restoring.stopHost(restoring.host)
	noError(t, restoring.host.Wipe())
	restoring.send(restored.Inputs[0], "!get key0")

	restoring.setQuota("consumer_byte_rate", quotaBytes)
	noError(t, restoring.host.Restart())
	storing.setQuota("producer_byte_rate", quotaBytes)
	storing.put("t", stored)
	copying.setQuota("producer_byte_rate", quotaBytes)
	copying.put("t", copied)
	// So low a quota may cost the first transaction, but no record.
	crawling.setQuota("producer_byte_rate", quotaBytes/8)
	crawling.put("t", crawled)

	began := time.Now()
	ends := map[*world]int64{copying: quotaRecords, storing: quotaRecords, restoring: quotaRecords + 1}
	names := map[*world]string{copying: "copying", storing: "storing", restoring: "restoring"}
	waitUntil(t, "all to drain", func() (err error) {
		for w, end := range ends {
			switch now := w.transform("t"); {
			case len(now.Status.Problems) > 0:
				return harness.GiveUp(fmt.Errorf("%s shows %+v", names[w], now.Status.Problems))
			case offsetOf(now, 0) < end:
				err = fmt.Errorf("%s is at %d of %d", names[w], offsetOf(now, 0), end)
			default:
				t.Logf("%s took %s", names[w], time.Since(began).Round(time.Millisecond))
				delete(ends, w)
			}
		}
		return err
	})
	crawling.drain("t")
	crawling.wantCopy(crawled.Inputs[0], crawled.Outputs[0])
	copying.wantCopy(copied.Inputs[0], copied.Outputs[0])
	copying.wantNothingAborted(copied.Outputs[0])
	storing.wantNothingAborted(storing.changelogOf("t"))
	wantEqual(t, "the restored value's size", len(restoring.read(restored.Outputs[0])[0].Value), quotaValueSize)
}
