package blackbox

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

func TestTimeIsReadFromFields(t *testing.T) {
	t.Parallel()
	sideBySide(t, map[string]func(*world, string){
		"formats":   eachFormatOfTimeIsRead,
		"by-input":  eachInputHasItsOwnField,
		"tombstone": tombstoneMovesNoClock,
		"manual":    salesAreAddedUpAsInTheManual,
	})
}

var tokyo = time.FixedZone("", 9*3600)

func eachFormatOfTimeIsRead(w *world, name string) {
	at := time.UnixMilli(ms(10)).In(tokyo)
	for format, spelled := range map[string]string{
		"rfc3339": strconv.Quote(at.Format(time.RFC3339)), "zone": strconv.Quote(at.Format(time.DateTime)),
		"seconds": fmt.Sprint(at.Unix()), "millis": fmt.Sprint(at.UnixMilli()), "micros": fmt.Sprint(at.UnixMicro()), "nanos": fmt.Sprint(at.UnixNano()),
	} {
		r := w.newRelay(name+"-"+format, 1)
		r.writerSpec = configured(w.deadLettering(r.writerSpec), "SCRIPT=emit value=$timestamp")
		r.writerSpec.Time.Field, r.writerSpec.Time.Format = "/event/at", format
		if format == "zone" {
			r.writerSpec.Time.Format, r.writerSpec.Time.Zone = "", "Asia/Tokyo"
		}
		w.send(r.source, `{"event": {}}`, `{"event": {"at": `+spelled+`}}`)
		r.start()
		defer func() {
			w.waitEventTime(r.reader, 10)
			w.wantValues(r.middle, fmt.Sprint(ms(10)))
			wantEqual(w.t, "the output's timestamp", w.read(r.middle)[0].Timestamp.UnixMilli(), ms(10))
			wantContains(w.t, "the letter's message", headerOf(w.read(r.writerSpec.DeadLetterTopic)[0], "ichido.error.message"), "/event/at")
		}()
	}
}

func TestTextWithNoOffsetNeedsAZone(t *testing.T) {
	t.Parallel()
	// New York's clocks went back at 02:00 that night, so 01:30 came twice.
	const input = `{"at": "2025-11-02 01:30:00"}`
	run := []string{"run", guestPath(t, "puppet"), "--set", "SCRIPT=emit value=$timestamp", "--time-field", "/at"}
	first := time.Date(2025, 11, 2, 5, 30, 0, 0, time.UTC)
	wantOutput(t, runIchido(t, input, append(run, "--time-zone", "America/New_York")...), 0, fmt.Sprint(first.UnixMilli()))
	wantContains(t, "the failure with no zone", runIchido(t, input, run...).Stderr, "zone")
}

// By Kafka's timestamps, both payments would be within ten minutes of their orders.
func eachInputHasItsOwnField(w *world, name string) {
	spec := w.leftJoinSpec(name, 2, 3)
	orders, payments := spec.Inputs[0], spec.Inputs[1]
	order := func(seconds int) string { return fmt.Sprintf(`{"ordered_at":%d}`, ms(seconds)*1_000_000) }
	payment := func(id string, seconds int) string {
		return fmt.Sprintf(`{"order":%q,"paid_at":%q}`, id, time.UnixMilli(ms(seconds)).In(tokyo).Format(time.DateTime))
	}
	w.produce(orders, keyed("prompt", order(0)), keyed("slow", order(1)), keyed("last", order(5000)))
	w.producePython(payments, keyed("card", payment("prompt", 590)), keyed("card", payment("slow", 610)))
	w.cli("deploy", "--name", name, "--module", "join", "--input", orders, "--input", payments, "--output", spec.Outputs[0], "--state",
		"--set", "LEFT="+orders, "--set", "KIND=left", "--set", "WITHIN_SECONDS=600", "--key-by", payments+"=/order",
		"--time-field", orders+"=/ordered_at", "--time-format", orders+"=nanos",
		"--time-field", payments+"=/paid_at", "--time-zone", payments+"=Asia/Tokyo", "--out-of-order-seconds", payments+"=3600")
	status := w.wantOutputs(name, `{"left":`+order(0)+`,"right":`+payment("prompt", 590)+`}`, `{"left":`+order(1)+`,"right":null}`)
	wantEqual(w.t, "key_by", status.KeyBy, map[string]string{orders: "key", payments: "/order"})
	w.waitEventTime(name, 5000-3600)
}

// The tombstone's own timestamp is today's.
func tombstoneMovesNoClock(w *world, name string) {
	spec, want := w.totalsSpec(name, w.topic(name+"-in", 1)), windowTotals{}
	spec.Time.Field = "/at"
	row := func(seconds int) *kgo.Record {
		return keyed("shop", fmt.Sprintf(`{"amount": 1, "at": %d}`, ms(seconds)))
	}
	rows := firstOf(30, func(i int) *kgo.Record {
		want.add("shop", time.UnixMilli(ms(10*i)), time.Minute, 1)
		return row(10 * i)
	})
	w.produce(spec.Inputs[0], append(rows[:11:11], tombstoneFor("shop"))...)
	w.put(name, spec)
	w.drain(name)
	w.waitEventTime(name, 95)
	w.wantTimeHeld(name, 95)
	w.produce(spec.Inputs[0], append(rows[11:], row(305))...)
	w.wantTotals(name, want)
}

// The example of docs/time.md, with yesterday's date.
func salesAreAddedUpAsInTheManual(w *world, name string) {
	sales, minutes, hours := w.name(name+"-sales"), w.name(name+"-minutes"), w.name(name+"-hours")
	var lines []string
	want := windowTotals{}
	for _, sale := range []struct {
		till         string
		yen, seconds int
	}{{"a", 500, 3490}, {"a", 300, 3605}, {"b", 200, 3520}, {"b", 100, 3599}} {
		at := time.UnixMilli(ms(sale.seconds))
		lines = append(lines, fmt.Sprintf(`{"till":%q,"city":"Kyoto","yen":%d,"at":%q}`, sale.till, sale.yen, at.Format(time.RFC3339)))
		want.add("Kyoto", at, time.Hour, sale.yen)
	}
	w.cli("topic", "create", sales, "--partitions", "6")
	w.cli("produce", sales, "--key-field", "till", "--input", tempFile(w.t, "sales.jsonl", strings.Join(lines, "\n")))
	w.cli("deploy", guestPath(w.t, "window-totals"), "--name", name, "--input", sales, "--output", minutes, "--create-topics", "--state",
		"--set", "SUM=yen", "--key-by", "/city", "--time-field", "/at", "--quiet-seconds", "60")
	w.cli("deploy", guestPath(w.t, "roll-up"), "--name", name+"-hours", "--input", minutes, "--output", hours, "--create-topics", "--state")
	w.wantTotals(name+"-hours", want)
	wantEqual(w.t, "the roll-up's settings", w.transform(name+"-hours").Spec.Time, harness.Time{})
}
