package main

import (
	"errors"
	"strings"
	"testing"
)

func TestOnlyTheRightRowsPass(t *testing.T) {
	const (
		a = `{"auction":7,"price":90.8,"starttime":1577836800500}`
		b = `{"auction":8,"price":908,"extra":"x"}`
	)
	want := rows{{Auction: 7, Price: 90.8, StartTime: 1577836800500}: 1, {Auction: 8, Price: 908, Extra: "x"}: 2}
	for _, test := range []struct {
		name      string
		output    []string
		complaint string
	}{
		{"the same", []string{a, b, b}, ""},
		{"another order", []string{b, a, b}, ""},
		{"Flink's spelling", []string{`{"price":90.800,"auction":7,"starttime":"2020-01-01 00:00:00.5"}`, b, b}, ""},
		{"nothing", nil, "missing: 3"},
		{"a row lost", []string{b, b}, "missing: 1\n  " + a},
		{"one of two equal rows lost", []string{a, b}, "missing: 1\n  " + b},
		{"a row twice", []string{a, a, b, b}, "surplus: 1\n  " + a},
		{"a row twice, in place of another", []string{a, a, b}, "surplus: 1\n  " + a},
		{"a rounding error", []string{strings.Replace(a, "90.8", "90.80000000000001", 1), b, b}, "missing: 1"},
		{"a millisecond off", []string{strings.Replace(a, "500", "501", 1), b, b}, "missing: 1"},
		{"a column lost", []string{a, b, `{"auction":8,"price":908}`}, "missing: 1"},
		{"a column too many", []string{a, b, `{"auction":8,"price":908,"extra":"x","url":"y"}`}, "is no row"},
		{"a tombstone", []string{a, b, b, ""}, "is no row"},
	} {
		err := want.check(func(visit func([]byte)) error {
			for _, value := range test.output {
				visit([]byte(value))
			}
			return nil
		})
		if (err == nil) != (test.complaint == "") || err != nil && !strings.Contains(err.Error(), test.complaint) {
			t.Errorf("%s: got %v, want %q", test.name, err, test.complaint)
		}
	}
}

func TestAnOutputThatCannotBeReadFails(t *testing.T) {
	broken := errors.New("no broker")
	if err := (rows{}).check(func(func([]byte)) error { return broken }); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}
