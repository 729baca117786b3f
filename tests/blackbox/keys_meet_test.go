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

func TestEqualKeysMeet(t *testing.T) {
	t.Parallel()
	sideBySide(t, map[string]func(*world, string){
		"backlog":         backlogsOfTwoClientsJoin(6),
		"unequal-counts":  backlogsOfTwoClientsJoin(4),
		"live":            recordsOfTwoClientsJoinAsTheyCome,
		"new-producer":    joinOutlastsANewProducer,
		"prices":          salesMeetThePricesOfAnotherClient(6),
		"unequal-prices":  salesMeetThePricesOfAnotherClient(4),
		"by-field":        windowsAreKeyedByAField,
		"forms":           fieldBecomesTheKey,
		"more-tasks":      tasksExceedThePartitions,
		"corrected-table": tableKeepsTheNewestRow,
	})
}

// leftJoinSpec joins orders with the payments that come within ten minutes.
func (w *world) leftJoinSpec(name string, orderPartitions, paymentPartitions int) harness.Spec {
	w.t.Helper()
	w.upload("join")
	orders, payments := w.topic(name+"-orders", orderPartitions), w.topic(name+"-payments", paymentPartitions)
	return harness.Spec{
		Module: "join", Inputs: []string{orders, payments}, Outputs: []string{w.topic(name+"-paid", 1)}, State: true,
		Config: map[string]string{"LEFT": orders, "KIND": "left", "WITHIN_SECONDS": "600"},
	}
}

const paidOrders = 60

func orderKey(id int) string { return fmt.Sprint("order", id) }

// sixty makes one side of a join. Each record's value is its id.
func sixty(key func(id int) string) (records []*kgo.Record) {
	for id := range paidOrders {
		records = append(records, keyedAt(0, key(id), fmt.Sprint(id)))
	}
	return records
}

// wantSixtyPaid adds an order that is never paid and one that ends its wait. It requires that only
// the first of those is reported unpaid.
func (w *world) wantSixtyPaid(name string, spec harness.Spec, key func(id int) string) harness.Status {
	w.t.Helper()
	w.produce(spec.Inputs[0], keyedAt(1, key(100), "100"), keyedAt(1000, key(101), "101"))
	want := []string{`{"left":100,"right":null}`}
	for id := range paidOrders {
		want = append(want, fmt.Sprintf(`{"left":%d,"right":%[1]d}`, id))
	}
	return w.wantOutputs(name, want...)
}

// wantOutputs waits for a transform's outputs, and requires just these, in any order, with no record failed or late.
func (w *world) wantOutputs(name string, want ...string) harness.Status {
	w.t.Helper()
	now := w.waitOutputs(name, len(want))
	wantInAnyOrder(w.t, "the outputs of "+name, valuesOf(w.read(now.Spec.Outputs[0])), want)
	return now.Status
}

func (w *world) wantRouted(name string, routed bool, tasks int) {
	w.t.Helper()
	w.waitFor(name, fmt.Sprintf("to have %d tasks, with routed %t", tasks, routed), func(t harness.Transform) bool {
		return t.Status.Routed == routed && t.Status.Tasks != nil && *t.Status.Tasks == tasks
	})
}

func backlogsOfTwoClientsJoin(paymentPartitions int) func(*world, string) {
	return func(w *world, name string) {
		spec := w.leftJoinSpec(name, 6, paymentPartitions)
		w.produce(spec.Inputs[0], sixty(orderKey)...)
		w.producePython(spec.Inputs[1], sixty(orderKey)...)
		w.put(name, spec)
		status := w.wantSixtyPaid(name, spec, orderKey)
		w.wantRouted(name, true, 6)
		wantEqual(w.t, "key_by", status.KeyBy, map[string]string{spec.Inputs[0]: "key", spec.Inputs[1]: "key"})
		wantEqual(w.t, "the status's partitions", len(status.Partitions), 6+paymentPartitions)
	}
}

func recordsOfTwoClientsJoinAsTheyCome(w *world, name string) {
	spec := w.leftJoinSpec(name, 6, 6)
	w.deploy(name, spec)
	w.produce(spec.Inputs[0], sixty(orderKey)...)
	w.drain(name)
	w.producePython(spec.Inputs[1], sixty(orderKey)...)
	w.wantSixtyPaid(name, spec, orderKey)
}

func joinOutlastsANewProducer(w *world, name string) {
	spec, payments := w.leftJoinSpec(name, 6, 6), sixty(orderKey)
	w.produce(spec.Inputs[0], sixty(orderKey)...)
	w.produce(spec.Inputs[1], payments[:20]...)
	w.put(name, spec)
	w.drain(name)
	w.wantRouted(name, false, 6)
	w.producePython(spec.Inputs[1], payments[20:]...)
	w.wantSixtyPaid(name, spec, orderKey)
	w.wantRouted(name, true, 6)
}

// Unlike a join's, this guest's answers depend on the order in which it meets the two inputs.
func salesMeetThePricesOfAnotherClient(pricePartitions int) func(*world, string) {
	return func(w *world, name string) {
		const count, items = 6000, 23
		spec := harness.Spec{
			Module: "puppet", State: true, Outputs: []string{w.topic(name+"-out", 1)},
			Inputs: []string{w.topic(name+"-sales", 6), w.topic(name+"-prices", pricePartitions)},
		}
		var prices, sales []*kgo.Record
		for i := range count {
			item := fmt.Sprint("item", i%items)
			prices = append(prices, keyedAt(2*i, item, fmt.Sprint("!put $key ", i)))
			sales = append(sales, keyedAt(2*i+1, item, "!get $key"))
		}
		w.produce(spec.Inputs[0], sales...)
		w.producePython(spec.Inputs[1], prices...)
		w.put(name, spec)
		w.wantOutputs(name, numbered("", count)...)
		for _, sale := range w.read(spec.Outputs[0]) {
			wantEqual(w.t, "a sale's price", string(sale.Value), fmt.Sprint((sale.Timestamp.UnixMilli()-ms(0))/2000))
		}
	}
}

func windowsAreKeyedByAField(w *world, name string) {
	const count = 600
	spec := w.totalsSpec(name, w.topic(name+"-sales", 6))
	spec.KeyBy = "/shop"
	var sales []*kgo.Record
	want := windowTotals{}
	for i := range count {
		shop := fmt.Sprint("shop", i%7)
		sales = append(sales, keyedAt(i, fmt.Sprint("till", i%11), fmt.Sprintf(`{"shop": %q, "amount": %d}`, shop, i)))
		want.add(shop, sales[i].Timestamp, time.Minute, i)
	}
	w.producePython(spec.Inputs[0], append(sales, keyedAt(count+5, "till0", `{"shop": "last", "amount": 0}`))...)
	w.put(name, spec)
	w.wantTotals(name, want)
	wantEqual(w.t, "key_by", w.transform(name).Status.KeyBy, map[string]string{spec.Inputs[0]: "/shop"})
}

func fieldBecomesTheKey(w *world, name string) {
	spec := configured(w.deadLettering(w.chainSpec(name, 3)), "SCRIPT=pass")
	spec.KeyBy, spec.Tasks = "/k", 1
	var records []*kgo.Record
	for _, value := range []string{`{"k": "t\u0065a"}`, `{"k": 7}`, `{"k": {"b": 1, "a": "x"}}`, `{"k": null}`, `{"other": 1}`, "not JSON"} {
		records = append(records, placedOn(2, "own", value))
	}
	w.produce(spec.Inputs[0], append(records, &kgo.Record{Partition: 2, Key: []byte("own")})...)
	w.put(name, spec)
	w.drain(name)

	var keys [][]byte
	for _, output := range w.read(spec.Outputs[0]) {
		keys = append(keys, output.Key)
	}
	wantEqual(w.t, "the keys that the guest saw", keys, [][]byte{[]byte("tea"), []byte("7"), []byte(`{"a":"x","b":1}`), nil, []byte("own")})
	w.wantValues(spec.DeadLetterTopic, `{"other": 1}`, "not JSON")
	for _, letter := range w.read(spec.DeadLetterTopic) {
		wantEqual(w.t, "a letter's key", string(letter.Key), "own")
		wantContains(w.t, "its message", headerOf(letter, "ichido.error.message"), "/k")
	}
}

func tasksExceedThePartitions(w *world, name string) {
	const tasks = 8
	spec := configured(w.pipe(name, "puppet", 1), "SCRIPT=count")
	spec.State, spec.Tasks, spec.Workers = true, tasks, 3
	w.produce(spec.Inputs[0], firstOf(230, countedKeys)...)
	w.put(name, spec)
	wantEqual(w.t, "the status's partitions", len(w.drain(name).Status.Partitions), 1)
	w.wantCounts(spec)
	w.wantRouted(name, true, tasks)
	for task := range int32(tasks) {
		var want []string
		for _, key := range numbered("key", 23) {
			if taskOf(key, tasks) == task {
				want = append(want, key+"=10")
			}
		}
		got, _ := w.stateOf(name, fmt.Sprint("prefix=&partition=", task))
		wantInAnyOrder(w.t, fmt.Sprint("the state of task ", task), got, want)
	}
}

func tableKeepsTheNewestRow(w *world, name string) {
	spec, keys := w.lookUpSpec(name), numbered("row", 20)
	table := spec.Tables[0]
	rows := func(version int) (records []*kgo.Record) {
		for _, key := range keys {
			records = append(records, keyed(key, fmt.Sprintf(`{"id":%s,"version":%d}`, strconv.Quote(key), version)))
		}
		return records
	}
	correct := func(version int) {
		w.cli("produce", table, "--key-field", "id", "--input", tempFile(w.t, "rows.jsonl", strings.Join(valuesOf(rows(version)), "\n")))
	}
	w.producePython(table, rows(1)...)
	correct(2)
	w.put(name, spec)
	wantList(w.t, "as loaded", w.lookUp(name, spec, keys...), valuesOf(rows(2)))
	w.producePython(table, rows(3)...)
	wantList(w.t, "after the first client has written again", w.lookUp(name, spec, keys...), valuesOf(rows(3)))
	correct(4)
	wantList(w.t, "after a second correction", w.lookUp(name, spec, keys...), valuesOf(rows(4)))

	w.t.Log("in another partition an older row loses, though it is written later, and a newer tombstone wins")
	stale := placedOn((taskOf(keys[0], 3)+1)%3, keys[0], "stale")
	stale.Timestamp = yesterday
	w.produce(table, stale, &kgo.Record{Partition: (taskOf(keys[1], 3) + 1) % 3, Key: []byte(keys[1])})
	wantList(w.t, "the two rows", w.lookUp(name, spec, keys[:2]...), []string{valuesOf(rows(4))[0], "null"})
}
