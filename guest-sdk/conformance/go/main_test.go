package main

import (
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
