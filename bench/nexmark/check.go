package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"
)

// A row has the columns of every query. Those that its own query lacks are zero.
type row struct {
	Auction   int64   `json:"auction,omitempty"`
	Bidder    int64   `json:"bidder,omitempty"`
	ID        int64   `json:"id,omitempty"`
	Price     float64 `json:"price,omitempty"`
	Num       int64   `json:"num,omitempty"`
	BidCount  int64   `json:"bid_count,omitempty"`
	DateTime  instant `json:"date_time,omitempty"`
	StartTime instant `json:"starttime,omitempty"`
	EndTime   instant `json:"endtime,omitempty"`
	Name      string  `json:"name,omitempty"`
	City      string  `json:"city,omitempty"`
	State     string  `json:"state,omitempty"`
	Value     string  `json:"value,omitempty"`
	Extra     string  `json:"extra,omitempty"`
}

func (r row) String() string {
	text, _ := json.Marshal(r) // it holds nothing that JSON cannot
	return string(text)
}

// An instant is milliseconds since the Unix epoch. Flink writes a window's bounds as text, in UTC.
type instant int64

func (i *instant) UnmarshalJSON(text []byte) error {
	if text[0] != '"' {
		return json.Unmarshal(text, (*int64)(i))
	}
	at, err := time.Parse(`"`+time.DateTime+`"`, string(text))
	*i = instant(at.UnixMilli())
	return err
}

func parseRow(text []byte) (parsed row, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&parsed); err != nil {
		return parsed, fmt.Errorf("%.300q is no row: %w", text, err)
	}
	return parsed, nil
}

// rows counts how often each row comes.
type rows map[row]int

func (r rows) count() (sum int) {
	for _, times := range r {
		sum += times
	}
	return sum
}

// check fails unless read visits exactly these rows, each as often, in any order.
func (r rows) check(read func(visit func(value []byte)) error) error {
	owed := maps.Clone(r)
	var garbled error
	err := read(func(value []byte) {
		if got, err := parseRow(value); err != nil {
			garbled = err
		} else {
			owed[got]--
		}
	})
	if err != nil {
		return err
	}
	if garbled != nil {
		return garbled
	}
	var missing, surplus difference
	for row, times := range owed {
		missing.add(row, times)
		surplus.add(row, -times)
	}
	if missing.count+surplus.count == 0 {
		return nil
	}
	return fmt.Errorf("the output differs from batch SQL's %d rows\nmissing: %s\nsurplus: %s", r.count(), missing, surplus)
}

// A difference is the rows that only one side has.
type difference struct {
	count    int
	examples []string
}

func (d *difference) add(r row, times int) {
	if times <= 0 {
		return
	}
	d.count += times
	if len(d.examples) < 3 {
		d.examples = append(d.examples, r.String())
	}
}

func (d difference) String() string {
	return strings.Join(append([]string{fmt.Sprint(d.count)}, d.examples...), "\n  ")
}
