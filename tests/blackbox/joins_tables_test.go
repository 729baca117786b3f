package blackbox

import (
	"fmt"
	"maps"

	"ichido/tests/harness"
)

type orderRow struct {
	customer string
	amount   int
}

// orderTables writes the two inputs of a table-join, and keeps their rows.
type orderTables struct {
	*world
	spec      harness.Spec
	orders    map[string]orderRow
	countries map[string]string
}

func (w *world) newOrderTables(name string) *orderTables {
	w.t.Helper()
	spec := w.joinSpec(name, "table-join", "FIELD=customer", "TAKE=country", "INTO=country")
	return &orderTables{w, spec, map[string]orderRow{}, map[string]string{}}
}

func (o *orderTables) setOrder(id, customer string, amount int) {
	o.orders[id] = orderRow{customer, amount}
	o.produce(o.spec.Inputs[0], keyed(id, fmt.Sprintf(`{"customer":%q,"amount":%d}`, customer, amount)))
}

func (o *orderTables) deleteOrder(id string) {
	delete(o.orders, id)
	o.produce(o.spec.Inputs[0], tombstoneFor(id))
}

func (o *orderTables) setCustomer(id, country string) {
	o.countries[id] = country
	o.produce(o.spec.Inputs[1], keyed(id, fmt.Sprintf(`{"country":%q}`, country)))
}

func (o *orderTables) deleteCustomer(id string) {
	delete(o.countries, id)
	o.produce(o.spec.Inputs[1], tombstoneFor(id))
}

func countryTotal(country string, count, total int) string {
	return fmt.Sprintf(`{"group":%q,"count":%d,"total":%d}`, country, count, total)
}

func (o *orderTables) totalsInABatch() map[string]string {
	counts, sums, totals := map[string]int{}, map[string]int{}, map[string]string{}
	for _, order := range o.orders {
		if country, exists := o.countries[order.customer]; exists {
			counts[country]++
			sums[country] += order.amount
			totals[country] = countryTotal(country, counts[country], sums[country])
		}
	}
	return totals
}

// waitTable waits until the latest record of each key is as given, and any other key's a tombstone.
func (w *world) waitTable(topic string, want map[string]string) {
	w.t.Helper()
	waitUntil(w.t, fmt.Sprint(topic, " to hold ", want), func() error {
		got := map[string]string{}
		for _, record := range w.read(topic) {
			if got[string(record.Key)] = string(record.Value); record.Value == nil {
				delete(got, string(record.Key))
			}
		}
		if !maps.Equal(got, want) {
			return fmt.Errorf("it holds %v", got)
		}
		return nil
	})
}

// valuesOfKey has "" for a tombstone.
func (w *world) valuesOfKey(topic, key string) (values []string) {
	w.t.Helper()
	for _, record := range w.read(topic) {
		if string(record.Key) == key {
			values = append(values, string(record.Value))
		}
	}
	return values
}

func joinOfTablesFollowsBothSides(w *world, name string) {
	o, deltas, running := w.newOrderTables(name), name+"-deltas", name+"-running"
	o.spec.Tasks = 1
	o.setOrder("only", "aiko", 500)
	o.setCustomer("aiko", "JP")
	customers := []string{"bruno", "chege", "divya"}
	for i, country := range []string{"BR", "KE", "IN"} {
		o.setCustomer(customers[i], country)
	}
	for i := range 12 {
		o.setOrder(orderKey(i), customers[i%len(customers)], 1<<i)
	}
	rows := w.putStage(name, o.spec)
	changes := w.putStage(deltas, w.statefulSpec(deltas, "deltas", rows, "SUM=amount", "GROUP_BY=country"))
	totals := w.putStage(running, w.statefulSpec(running, "running-totals", changes))
	w.waitTable(totals, o.totalsInABatch())

	o.setOrder("only", "aiko", 600)
	w.waitTable(totals, o.totalsInABatch())
	o.setCustomer("aiko", "DE")
	w.waitTable(totals, o.totalsInABatch())

	o.setCustomer("bruno", "KE")
	o.setOrder(orderKey(2), "bruno", 7)
	o.deleteOrder(orderKey(1))
	o.deleteCustomer("divya")
	w.waitTable(totals, o.totalsInABatch())

	wantList(w.t, "the rows of the order", w.valuesOfKey(rows, "only"), []string{
		`{"customer":"aiko","amount":500,"country":"JP"}`,
		`{"customer":"aiko","amount":600,"country":"JP"}`,
		`{"customer":"aiko","amount":600,"country":"DE"}`,
	})
	wantList(w.t, "the totals of JP", w.valuesOfKey(totals, "JP"), []string{countryTotal("JP", 1, 500), countryTotal("JP", 1, 600), ""})
	wantList(w.t, "the totals of DE", w.valuesOfKey(totals, "DE"), []string{countryTotal("DE", 1, 600)})
}

func foreignKeyNeedsOneTask(w *world, name string) {
	o, want := w.newOrderTables(name), map[string]string{}
	o.setCustomer("aiko", "JP")
	for i := range 9 {
		o.setOrder(orderKey(i), "aiko", i)
		want[orderKey(i)] = fmt.Sprintf(`{"customer":"aiko","amount":%d,"country":"JP"}`, i)
	}
	rows := w.putStage(name, o.spec)
	wantContains(w.t, "the problem", w.waitProblem(name, "helper-misfit").Message, "tasks = 1", "--reprocess earliest")
	w.wantValues(rows)

	w.t.Log("the remedy works")
	w.startRun("deploy", "--name", name, "--tasks", "1", "--reprocess", "earliest")
	w.waitTable(rows, want)
	w.drain(name)
	wantEqual(w.t, "the number of rows", len(w.read(rows)), len(want))
}
