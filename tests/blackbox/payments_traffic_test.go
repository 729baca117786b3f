package blackbox

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	paymentsDay   = 24 * time.Hour
	paymentsHours = 6 * 24
	// The least disorder that the sample allows any of its sources.
	paymentsDisorder = time.Minute
)

var (
	// New York's clocks go forward on 8 March.
	paymentsStart = time.Date(2026, 3, 5, 0, 0, 0, 0, time.UTC)
	paymentsZones = []string{"America/New_York", "America/Los_Angeles", "Europe/Berlin", "Asia/Tokyo", "Asia/Kolkata"}
)

// paymentsEvent is a record of one of the sample's sources, and when it is sent.
type paymentsEvent struct {
	topic, key string
	value      map[string]any
	sent       time.Time
}

// paymentsTraffic is six days of seeded payments, with their merchants, rates and settlements.
type paymentsTraffic struct {
	random *rand.Rand
	events []paymentsEvent
}

func newPaymentsTraffic() *paymentsTraffic {
	p := &paymentsTraffic{random: rand.New(rand.NewPCG(1, 2))}
	for i := range 2 * len(paymentsZones) {
		merchant := fmt.Sprint("merchant-", i)
		p.add("merchants", merchant, time.Time{}, map[string]any{"merchant": merchant, "zone": paymentsZones[i%len(paymentsZones)]})
	}
	// Rates go on after the last settlement, and so move event time past every result.
	for hour := 0; hour < paymentsHours+8*24; hour += 12 {
		at := paymentsStart.Add(time.Duration(hour) * time.Hour)
		p.addRate("EUR", 1_080_000, at)
		p.addRate("JPY", 670_000, at)
		if hour == 0 {
			p.addRate("GBP", 1_270_000, at) // It runs out after four days.
		}
	}
	// Payments crowd round each hour, where days end and rates change, and round ten past some.
	for hour := range paymentsHours {
		at := paymentsStart.Add(time.Duration(hour) * time.Hour)
		for i := range 21 {
			if hour%6 == 0 && i == 14 {
				at = at.Add(10 * time.Minute)
			}
			p.addPayment(fmt.Sprintf("%d-%d", hour, i), at.Add(p.within(20*time.Second)-10*time.Second))
		}
	}
	slices.SortStableFunc(p.events, func(a, b paymentsEvent) int { return a.sent.Compare(b.sent) })
	return p
}

func (p *paymentsTraffic) within(span time.Duration) time.Duration {
	return time.Duration(p.random.Int64N(int64(span))).Truncate(time.Second)
}

func (p *paymentsTraffic) add(topic, key string, sent time.Time, value map[string]any) {
	p.events = append(p.events, paymentsEvent{topic, key, value, sent})
}

// addPerhapsTwice repeats one record in ten, at once or up to two days later.
func (p *paymentsTraffic) addPerhapsTwice(topic, key string, at time.Time, value map[string]any) {
	value["at"] = at.Format(time.RFC3339)
	p.add(topic, key, at, value)
	if p.random.IntN(10) == 0 {
		p.add(topic, key, at.Add(time.Duration(p.random.IntN(3))*paymentsDay), maps.Clone(value))
	}
}

func (p *paymentsTraffic) addRate(currency string, about int, at time.Time) {
	p.add("rates", currency, at, map[string]any{"currency": currency, "rate": about + p.random.IntN(20_000), "at": at.Format(time.RFC3339)})
}

func (p *paymentsTraffic) addPayment(id string, at time.Time) {
	amount := 2 + p.random.Int64N(50_000)
	if p.random.IntN(50) == 0 {
		amount += 5_000_000_000_000 // Times a rate, it is more than a float holds exactly.
	}
	p.addPerhapsTwice("authorisations", id, at, map[string]any{
		"id":       id,
		"card":     fmt.Sprint("card-", p.random.IntN(1+p.random.IntN(30))),
		"merchant": fmt.Sprint("merchant-", p.random.IntN(2*len(paymentsZones))),
		"currency": []string{"USD", "USD", "EUR", "EUR", "JPY", "JPY", "GBP"}[p.random.IntN(7)],
		"amount":   amount,
	})

	settle := func(part, payment string, amount int64, at time.Time) {
		p.addPerhapsTwice("settlements", id+part, at, map[string]any{"id": id + part, "payment": payment, "amount": amount})
	}
	later := func() time.Time { return at.Add(time.Duration(p.random.IntN(72))*time.Hour + p.within(20*time.Second)) }
	switch p.random.IntN(20) {
	case 0: // It never settles.
	case 1:
		settle("a", "unknown-"+id, amount, later())
	case 2:
		settle("a", id, amount, at.Add(-time.Second))
	case 3:
		settle("a", id, amount, at.Add(3*paymentsDay))
	case 4:
		settle("a", id, amount, at.Add(3*paymentsDay+time.Second))
	case 5:
		settle("a", id, 1, later())
		settle("b", id, amount-1, later())
	default:
		settle("a", id, amount, later())
	}
}

// batches gives the records sent in [from, to). Each batch is shuffled, and is short enough to be
// written in any order.
func (p *paymentsTraffic) batches(from, to time.Time) (batches [][]*kgo.Record) {
	var began time.Time
	for _, event := range p.events {
		if event.sent.Before(from) || !event.sent.Before(to) {
			continue
		}
		if batches == nil || event.sent.Sub(began) > paymentsDisorder {
			batches, began = append(batches, nil), event.sent
		}
		value, _ := json.Marshal(event.value)
		batches[len(batches)-1] = append(batches[len(batches)-1], &kgo.Record{Topic: event.topic, Key: []byte(event.key), Value: value})
	}
	for _, batch := range batches {
		p.random.Shuffle(len(batch), func(i, j int) { batch[i], batch[j] = batch[j], batch[i] })
	}
	return batches
}

func (p *paymentsTraffic) valuesByTopic() map[string][]map[string]any {
	values := map[string][]map[string]any{}
	for _, event := range p.events {
		values[event.topic] = append(values[event.topic], event.value)
	}
	return values
}
