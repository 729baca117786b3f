package main

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"ichido"
	"ichido/ichidotest"
)

func TestTheFakeHostServesEveryCall(t *testing.T) {
	host := ichidotest.NewHost()
	host.Config["NAME"] = "value"
	host.Tables["prices"] = map[string][]byte{"tea": []byte("3")}
	host.SetNow(ichido.EventTime, time.UnixMilli(7))

	got := ""
	for _, step := range [][3]string{
		{"put", "c", "3"}, {"put", "a", "1"}, {"put", "b", "2"}, {"put", "d", "4"}, {"delete", "b"},
		{"scan", "a", "d"}, {"get", "d"}, {"config", "NAME"}, {"lookup", "tea"}, {"now"},
		{"set", "kept", "9"}, {"set", "gone", "9"}, {"cancel", "gone"}, {"log", "", "hello"},
	} {
		headers := []ichido.Header{{Name: "do", Value: []byte(step[0])}}
		outputs, err := transform(ichido.Record{Key: []byte(step[1]), Value: []byte(step[2]), Headers: headers})
		if err != nil {
			t.Fatal(err)
		}
		for _, output := range outputs {
			got += string(output.Value) + " "
		}
	}
	if want := "1 3 4 value 3 7 "; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if at, set := host.Timer(ichido.EventTime, "kept"); !set || at.UnixMilli() != 9 {
		t.Errorf("the kept timer: %v, %v", at, set)
	}
	if _, set := host.Timer(ichido.EventTime, "gone"); set {
		t.Error("the cancelled timer is set")
	}
	if logs := host.Logs(); len(logs) != 1 || logs[0] != "hello" {
		t.Errorf("the log: %q", logs)
	}
}

func TestStateCanBeEditedBetweenCalls(t *testing.T) {
	host := newHost()
	host.State["a"], host.State["b"] = []byte("1"), []byte("2")
	wantOutputs(t, host, "get input a 1 -", "1")
	delete(host.State, "a")
	host.State["b"][0] = '3'
	wantOutputs(t, host, "scan input a 1 z", "b 3")
	wantOutputs(t, host, "fail input b 1 no", "failed")
	wantOutputs(t, host, "put input c 1 4")
	if got, want := fmt.Sprintf("%s", host.State), "map[b:3 c:4]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}

	host.State["d"] = []byte("5")
	if got := ichido.State.Get([]byte("d")); string(got) != "5" {
		t.Errorf("outside a call, got %q", got)
	}
}

func TestAWindowGoesOnFromWhatIsStored(t *testing.T) {
	host := newHost()
	host.State["tumbling/0/100/a"] = []byte("40")
	ichido.Timers.Set(ichido.EventTime, []byte("tumbling/0/100/a"), time.UnixMilli(120))
	wantOutputs(t, host, "tumbling input a 10 2")
	wantOutputs(t, host, "advance 120", "a 0..100 42 @99")
}

func wantOutputs(t *testing.T, host *ichidotest.Host, command string, want ...string) {
	t.Helper()
	if got := run(host, command); !slices.Equal(got, want) {
		t.Fatalf("%s: got %q, want %q", command, got, want)
	}
}
