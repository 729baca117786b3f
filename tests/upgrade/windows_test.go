package upgrade

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

const rollUpSize = 5 * time.Minute

type sale struct {
	number int
	at     time.Time
}

func (s sale) shop() string { return fmt.Sprint("shop", s.number%13) }
func (s sale) till() string { return fmt.Sprint("till", s.number%5) }
func (s sale) yen() int64   { return int64(1 + s.number%97) }

// record is keyed by shop, and has its time both as its timestamp and in its value.
func (s sale) record(topic string) *kgo.Record {
	return &kgo.Record{
		Topic: topic, Partition: harness.AnyPartition, Timestamp: s.at, Key: []byte(s.shop()),
		Value: fmt.Appendf(nil, `{"till":%q,"yen":%d,"at":%d}`, s.till(), s.yen(), s.at.UnixMilli()),
	}
}

// sales is a topic, and all that has been made for it.
type sales struct {
	topic string
	start time.Time
	apart time.Duration
	all   []sale
}

// longAgo leaves room for a record that closes every window, and is within Kafka's retention.
func longAgo() time.Time { return time.Now().Add(-72 * time.Hour).Truncate(time.Hour) }

func (c *cluster) newSales(topic string, partitions int, apart time.Duration) *sales {
	c.Helper()
	return &sales{topic: c.topic(topic, partitions), start: longAgo(), apart: apart}
}

func (s *sales) at(after time.Duration) *kgo.Record {
	one := sale{len(s.all), s.start.Add(after)}
	s.all = append(s.all, one)
	return one.record(s.topic)
}

func (s *sales) next(count int) (records []*kgo.Record) {
	for range count {
		records = append(records, s.at(time.Duration(len(s.all))*s.apart))
	}
	return records
}

// closeWindows writes one more sale, whose own windows stay open.
func (c *cluster) closeWindows(s *sales) {
	c.Helper()
	c.ok(c.kafka.Produce(sale{at: s.start.Add(24 * time.Hour)}.record(s.topic)))
}

// total is a result of window-totals or roll-up.
type total struct {
	Group                    string
	Start, End, Count, Total int64
}

func (s *sales) totals(size time.Duration, group func(sale) string) (lines []string) {
	sums := map[total]total{}
	for _, one := range s.all {
		start := one.at.Truncate(size)
		window := total{Group: group(one), Start: start.UnixMilli(), End: start.Add(size).UnixMilli()}
		sum := window
		sum.Count, sum.Total = sums[window].Count+1, sums[window].Total+one.yen()
		sums[window] = sum
	}
	for sum := range maps.Values(sums) {
		lines = append(lines, fmt.Sprint(sum))
	}
	return lines
}

// wantTotals waits for so many windows, and requires that the topics together hold just these.
func (c *cluster) wantTotals(want []string, topics ...string) {
	c.Helper()
	var got []string
	c.until(fmt.Sprint(len(want), " windows in ", topics), func() error {
		got = nil
		for _, topic := range topics {
			for _, record := range c.read(topic) {
				var window total
				c.ok(json.Unmarshal(record.Value, &window))
				got = append(got, fmt.Sprint(window))
			}
		}
		if len(got) < len(want) {
			return fmt.Errorf("there are %d, and the stateful transforms are:%s", len(got), c.describeStateful())
		}
		return nil
	})
	c.same(fmt.Sprint("the windows in ", topics), slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

func (c *cluster) describeStateful() (lines string) {
	c.Helper()
	transforms, err := c.api.Transforms()
	c.ok(err)
	for _, t := range transforms {
		if t.Spec.State {
			status, err := json.Marshal(t.Status)
			c.ok(err)
			lines += fmt.Sprintf("\n%s: %s", t.Name, status)
		}
	}
	return lines
}

func (c *cluster) minutes(name, input string) harness.Spec {
	c.Helper()
	return c.stage(name, "window-totals", map[string]string{"SUM": "yen"}, input)
}

// deployChain has a copy that declares the time, totals by the minute behind it, and a roll-up of those.
func (c *cluster) deployChain(name string, sold *sales) (minutes, rolledUp harness.Spec) {
	c.Helper()
	first := c.stage(name, "identity", nil, sold.topic)
	first.State, first.Time = false, harness.Time{Field: "/at", OutOfOrderSeconds: new(30), IdleSeconds: 60}
	c.done(c.api.Put(name, first))
	minutes = c.minutes(name+"-minutes", first.Outputs[0])
	c.done(c.api.Put(name+"-minutes", minutes))
	rolledUp = c.stage(name+"-roll-up", "roll-up", map[string]string{"WINDOW_SECONDS": fmt.Sprint(rollUpSize.Seconds())}, minutes.Outputs[0])
	c.done(c.api.Put(name+"-roll-up", rolledUp))
	return minutes, rolledUp
}

// sellAndTotal leaves a transform that has emitted some minutes, and has others half full.
func (c *cluster) sellAndTotal(name string) (*sales, harness.Spec) {
	c.Helper()
	sold := c.newSales(name+"-in", 3, time.Second)
	spec := c.minutes(name, sold.topic)
	c.ok(c.kafka.Produce(sold.next(150)...))
	c.done(c.api.Put(name, spec))
	c.settle(name, spec)
	c.until("two minutes of each shop", func() error { return harness.Unless(len(c.read(spec.Outputs[0])) == 2*13) })
	return sold, spec
}

func openWindows(c *cluster, name string) func() {
	sold, spec := c.sellAndTotal(name)
	return func() {
		c.ok(c.kafka.Produce(sold.next(100)...))
		c.closeWindows(sold)
		c.wantTotals(sold.totals(time.Minute, sale.shop), spec.Outputs[0])
	}
}

// The last stage is left with a backlog, for which there are only the release's watermarks.
func chainWithTimeSettings(c *cluster, name string) func() {
	sold := c.newSales(name+"-in", 3, time.Second)
	// Only the stored `field` can then give the right time.
	write := func(records ...*kgo.Record) {
		for _, record := range records {
			record.Timestamp = time.Now()
		}
		c.ok(c.kafka.Produce(records...))
	}
	waitForTime := func(after time.Duration) {
		c.done(c.api.WaitFor(name+"-minutes", fmt.Sprint("to be ", after, " into the sales"), func(t harness.Transform) bool {
			return t.Status.EventTime != nil && *t.Status.EventTime >= sold.start.Add(after).UnixMilli()
		}))
	}
	write(sold.next(500)...)
	minutes, rolledUp := c.deployChain(name, sold)
	c.until("the first roll-up", func() error { return harness.Unless(len(c.read(rolledUp.Outputs[0])) > 0) })
	c.pause(name + "-roll-up")
	write(sold.next(480)...)
	waitForTime(15 * time.Minute)
	c.settle(name, harness.Spec{Inputs: []string{sold.topic}})
	return func() {
		c.done(c.api.Resume(name + "-roll-up"))
		c.until("the roll-ups of the backlog", func() error { return harness.Unless(len(c.read(rolledUp.Outputs[0])) >= 3*13) })
		// The sales have reached 16:19, so this one's minute is open only by the stored disorder.
		waitForTime(15*time.Minute + 48*time.Second)
		write(sold.at(15*time.Minute + 55*time.Second))
		write(sold.next(100)...)
		c.closeWindows(sold)
		c.wantTotals(sold.totals(time.Minute, sale.shop), minutes.Outputs[0])
		c.wantTotals(sold.totals(rollUpSize, sale.shop), rolledUp.Outputs[0])
	}
}

// Of the orders that the release holds, a third are paid before the upgrade, a third after it, and the rest never.
func waitingJoin(c *cluster, name string) func() {
	const count = 30
	orders, payments, start := c.topic(name+"-in", 3), c.topic(name+"-payments", 3), longAgo()
	write := func(topic string, order int, after time.Duration) {
		c.ok(c.kafka.Produce(&kgo.Record{
			Topic: topic, Partition: harness.AnyPartition, Timestamp: start.Add(after), Key: fmt.Append(nil, order), Value: fmt.Append(nil, order),
		}))
	}
	var want []string
	for order := range count {
		write(orders, order, 0)
		payment := "null"
		if order%3 < 2 {
			payment = fmt.Sprint(order)
		}
		want = append(want, fmt.Sprintf(`{"left":%d,"right":%s}`, order, payment))
	}
	for order := 0; order < count; order += 3 {
		write(payments, order, time.Minute)
	}
	spec := c.stage(name, "join", map[string]string{"KIND": "left", "LEFT": orders, "WITHIN_SECONDS": "600"}, orders, payments)
	c.done(c.api.Put(name, spec))
	c.settle(name, spec)
	return func() {
		for order := 1; order < count; order += 3 {
			write(payments, order, 2*time.Minute)
		}
		write(payments, count, 24*time.Hour)
		c.until("every order", func() error { return harness.Unless(len(c.read(spec.Outputs[0])) >= count) })
		c.same("the pairs", slices.Sorted(slices.Values(c.values(spec.Outputs[0]))), slices.Sorted(slices.Values(want)))
	}
}
