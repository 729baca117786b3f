package main

// A value that a helper keeps comes back as it was put, or is refused.

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"ichido/expiring"
	"ichido/ichidotest"
	"ichido/window"
)

var someKey, someTime = []byte("k"), time.UnixMilli(1)

// keep puts a value in expiring state and in a window, and returns what each said.
func keep[T any](value T) (stored string, putErr, updateErr error) {
	host := ichidotest.NewHost()
	putErr = expiring.New[T]("values", span).Put(someKey, someTime, value)
	updateErr = window.Tumbling[T]("windows", span).Update(someKey, someTime, func(kept *T) { *kept = value })
	return string(host.State["windows/0/100/k"]), putErr, updateErr
}

func wantKept[T any](t *testing.T, value T) {
	t.Helper()
	stored, putErr, updateErr := keep(value)
	plainJSON, _ := json.Marshal(&value)
	if putErr != nil || updateErr != nil || stored != string(plainJSON) {
		t.Errorf("a %T: stored %s, want %s; errors: %v, %v", value, stored, plainJSON, putErr, updateErr)
	}
}

func wantRefused[T any](t *testing.T, value T, message string) {
	t.Helper()
	stored, putErr, updateErr := keep(value)
	for _, err := range []error{putErr, updateErr} {
		if !strings.Contains(fmt.Sprint(err), message) || stored != "" {
			t.Errorf("a %T: stored %q with the error %v, want %q", value, stored, err, message)
		}
	}
}

type total struct {
	Count int
	cents int64
}

// Equal overlooks the field that JSON loses.
func (t total) Equal(other total) bool { return t.Count == other.Count }

// money has its own encoding, and no method to compare by.
type money struct{ cents *big.Int }

func (m money) MarshalText() ([]byte, error) { return m.cents.MarshalText() }

func (m *money) UnmarshalText(text []byte) error {
	m.cents = new(big.Int)
	return m.cents.UnmarshalText(text)
}

// rounded loses its fraction when it is encoded.
type rounded float64

func (r rounded) MarshalJSON() ([]byte, error) { return fmt.Appendf(nil, "%.0f", r), nil }

// stamped inherits the encoding of time.Time, which leaves Cents out.
type stamped struct {
	time.Time
	Cents int
}

type tree struct {
	Children []*tree `json:"children,omitempty"`
}

func TestValuesThatComeBackAreKept(t *testing.T) {
	wantKept(t, int64(math.MaxInt64))
	wantKept(t, float32(0.1))
	wantKept(t, map[int]uint64{200: math.MaxUint64})
	wantKept(t, []byte{0xff})
	wantKept(t, "一度 \ufffd \\ufffd")
	wantKept(t, total{Count: 1})
	wantKept(t, tree{Children: []*tree{{Children: []*tree{}}, nil}})
	wantKept(t, map[string]any{"a": 1.5, "b": []any{"x", nil, true}})
	wantKept(t, time.Now())
	wantKept(t, []time.Time{{}, someTime.In(time.FixedZone("JST", 9*60*60))})
	wantKept(t, new(big.Int).Lsh(big.NewInt(1), 200))
	wantKept(t, struct{ Sum big.Int }{*new(big.Int).Sub(big.NewInt(5), big.NewInt(5))})
	wantKept(t, []big.Rat{{}, *big.NewRat(1, 3)})
	wantKept(t, map[string]money{"JP": {big.NewInt(500)}})
	wantKept(t, net.IP{10, 0, 0, 1})
	wantKept(t, map[netip.Addr]int{netip.IPv6Loopback(): 1})
	wantKept(t, []json.RawMessage{nil, []byte(`{ "a": "<" }`)})
}

func TestValuesThatWouldChangeAreRefused(t *testing.T) {
	wantRefused(t, []total{{}, {cents: 5}}, "value[1].cents is not exported")
	wantRefused(t, map[string]any{"n": 1}, "has the type int, but would come back as float64")
	wantRefused[any](t, total{}, "would come back as map")
	wantRefused(t, struct{ Name string }{"\xff"}, "value.Name is not UTF-8")
	wantRefused(t, map[string]int{"\xff": 1, "\xfe": 2}, "key that is not UTF-8")
	wantRefused(t, map[time.Time]int{time.Now(): 1}, "key that would be lost or changed")
	wantRefused(t, math.Inf(1), "+Inf")
	wantRefused(t, rounded(1.25), "would come back changed")
	wantRefused(t, stamped{someTime, 5}, "value.Cents would come back changed")
	wantRefused(t, map[string]big.Int{"a": *big.NewInt(1)}, "cannot keep")
	wantRefused(t, struct{ Err error }{net.ErrClosed}, "could not be read back")
	wantRefused(t, struct{ List *[]int }{new([]int)}, "value.List")
	wantRefused(t, struct {
		Fee int `json:"-"`
	}{1}, "value.Fee")
	wantRefused(t, struct {
		Net   int
		Gross int `json:"Net"`
	}{1, 2}, "value.Net")
}

func TestARefusedValueChangesNoWindow(t *testing.T) {
	host := ichidotest.NewHost()
	texts := []string{"good", "\xff"}
	err := window.Hopping[string]("texts", span, span/2).Update(someKey, someTime, func(text *string) {
		*text, texts = texts[0], texts[1:]
	})
	if err == nil || len(host.State) > 0 {
		t.Errorf("got the error %v and the state %q", err, host.State)
	}
}
