package blackbox

import (
	"bytes"
	"fmt"
	"math"

	"ichido/tests/harness"
)

// conformanceCase holds for every language. guest-sdk/conformance/README.md explains the actions.
type conformanceCase struct {
	name   string
	inputs []harness.Record
	// An output's topic, partition and timestamp are compared only if they are given here.
	outputs  []harness.Record
	failures []conformanceFailure
	// offline cases choose their own offsets or event time, so they cannot share a real partition.
	offline bool
	// keyBy is for offline cases. Left out, it is "partition", so that a case's keys share a store.
	keyBy string
}

type conformanceFailure struct {
	// kind is "error", "output", or "crash" for the language's own way with a panic.
	kind, message string
}

var conformanceConfig = map[string]string{"GREETING": "こんにちは", "EMPTY": ""}

func conformanceCases() []conformanceCase {
	type (
		record   = harness.Record
		records  = []harness.Record
		failures = []conformanceFailure
	)
	pair := func(key, value string) record { return record{Key: []byte(key), Value: []byte(value)} }
	reply := func(value string) record { return record{Value: []byte(value)} }
	as := func(action string, r record) record {
		r.Headers = []harness.Header{{Name: "do", Value: []byte(action)}}
		return r
	}
	do := func(action, key, value string) record { return as(action, pair(key, value)) }
	at := func(timestamp int64, r record) record {
		r.Timestamp = &timestamp
		return r
	}
	placed := func(topic string, partition int32, offset int64, r record) record {
		r.Topic, r.Partition, r.Offset = topic, &partition, &offset
		return r
	}
	echo := func(name string, inputs ...record) conformanceCase {
		return conformanceCase{name: name, inputs: inputs, outputs: inputs}
	}
	counting := func(count int) (replies records) {
		for _, value := range numbered("", count) {
			replies = append(replies, reply(value))
		}
		return replies
	}
	everyByte := make([]byte, 256)
	for i := range everyByte {
		everyByte[i] = byte(255 - i)
	}
	large := bytes.Repeat(everyByte, 900*4)
	// Neither fits in a float64.
	const farOffset, farTime = math.MaxInt64 - 1, 1<<53 + 1

	// More than a batch, with enough allocation inside host calls to run any garbage collector.
	churn := conformanceCase{name: "state over many batches"}
	for i := range 1500 {
		value := fmt.Sprintf("%04000d", i)
		churn.inputs = append(churn.inputs, do("put", "churn", value), do("get", "churn", ""))
		churn.outputs = append(churn.outputs, reply(value))
	}
	churn.inputs = append(churn.inputs, do("delete", "churn", ""))

	undone := func(action, kind string) conformanceCase {
		return conformanceCase{
			name: action + " undoes outputs, state and timers",
			inputs: records{
				do("put", action, "kept"), do(action, action, "失敗しました"), do("get", action, ""),
				do(action, "fresh", "again"), do("get", "fresh", ""), do("greet", "", ""),
			},
			outputs:  records{reply("kept"), {}, reply("こんにちは")},
			failures: failures{{kind, "失敗しました"}, {kind, "again"}},
		}
	}

	return []conformanceCase{
		echo("null and empty", record{}, pair("", ""), record{Key: []byte{}}, reply("")),
		echo("binary bytes", record{Key: everyByte, Value: everyByte, Headers: []harness.Header{{Name: "b", Value: everyByte}}}),
		echo("repeated headers", record{Headers: []harness.Header{
			{Name: "a", Value: []byte("1")}, {Name: "b"}, {Name: "a", Value: []byte{}},
			{Name: "", Value: []byte("unnamed")}, {Name: "見出し", Value: []byte("値")}, {Name: "a", Value: []byte("1")},
		}}),
		echo("a 900 KB value", reply("before"), record{Value: large}, reply("after")),
		{
			name:    "Japanese text",
			inputs:  records{do("text", "", "一度だけ、𠮷野家で。"), do("text", "", "")},
			outputs: records{reply("「一度だけ、𠮷野家で。」10"), reply("「」0")},
		},
		{
			name: "64-bit offsets and timestamps", offline: true,
			inputs: records{
				placed("far", 7, farOffset, at(farTime, as("describe", record{Key: []byte{}}))),
				placed("near", 0, 0, as("describe", reply("abc"))),
			},
			outputs: records{
				at(farTime, reply("far 7 9223372036854775806 9007199254740993 0 none")),
				reply("near 0 0 none none 3"),
			},
		},
		{
			name:    "zero and many outputs",
			inputs:  records{do("repeat", "", "0"), do("repeat", "", "1000"), do("repeat", "", "0"), reply("last")},
			outputs: append(counting(1000), reply("last")),
		},
		{
			name: "routing", offline: true,
			inputs: records{at(farTime+1, do("route", "3", "audit")), do("route", "0", "undeclared"), at(5, do("route", "0", "output")), reply("plain")},
			outputs: records{
				placed("audit", 3, 0, at(farTime+2, reply("routed"))), placed("output", 0, 0, at(6, reply("routed"))),
				{Topic: "output", Value: []byte("plain")},
			},
			failures: failures{{"output", "undeclared"}},
		},
		{
			name:    "config and init",
			inputs:  records{do("greet", "", ""), do("config", "GREETING", ""), do("config", "EMPTY", ""), do("config", "MISSING", "")},
			outputs: records{reply("こんにちは"), reply("こんにちは"), reply(""), {}},
		},
		{
			name: "state",
			inputs: records{
				do("get", "k", ""), do("put", "k", ""), do("get", "k", ""),
				as("put", record{Key: everyByte, Value: large}), as("get", record{Key: everyByte}), as("delete", record{Key: everyByte}),
				do("delete", "k", ""), do("get", "k", ""),
			},
			outputs: records{{}, reply(""), {Value: large}, {}},
		},
		churn,
		{
			name: "equal keys on two partitions share state", offline: true, keyBy: "key",
			inputs: records{
				placed("input", 0, 0, do("put", "tea", "green")), placed("input", 1, 0, do("get", "tea", "")),
				placed("input", 2, 0, do("describe", "tea", "")),
			},
			outputs: records{reply("green"), reply("input 2 0 none 3 0")},
		},
		{
			name: "a field as the key", offline: true, keyBy: "/shop",
			inputs:  records{pair("till", `{"shop":"京都"}`), pair("till", `{"shop":{"b":1,"a":2}}`)},
			outputs: records{pair("京都", `{"shop":"京都"}`), pair(`{"a":2,"b":1}`, `{"shop":{"b":1,"a":2}}`)},
		},
		{
			name: "scans",
			inputs: records{
				do("put", "z4", "d"), do("put", "z2", ""), do("put", "z3", "c"), do("put", "z1", "a"),
				do("scan", "z", "zz"), do("scan", "z2", "z3"), do("scan", "z5", "zz"), as("scan", record{Key: []byte("z4")}),
			},
			outputs: records{pair("z1", "a"), pair("z2", ""), pair("z3", "c"), pair("z2", ""), pair("z4", "d")},
		},
		{
			name:    "tables",
			inputs:  records{do("lookup", "茶", ""), do("lookup", "coffee", "")},
			outputs: records{reply("300"), {}},
		},
		undone("fail", "error"),
		undone("crash", "crash"),
		{
			name: "timers", offline: true,
			inputs: records{
				placed("input", 2, 0, at(1000, do("now", "", ""))),
				placed("input", 2, 1, at(1000, do("set", "moved", "1500"))),
				placed("input", 2, 2, at(1000, do("set", "moved", "2500"))),
				placed("input", 2, 3, at(1000, do("set", "cancelled", "1500"))),
				placed("input", 2, 4, at(1000, do("cancel", "cancelled", ""))),
				placed("input", 2, 5, at(1000, do("set", "far", fmt.Sprint(farTime)))),
				placed("input", 2, 6, at(2000, do("set", "bad", "2600"))),
				placed("input", 2, 7, at(3000, do("now", "", ""))),
				placed("input", 2, 8, at(3000, do("now", "", ""))),
			},
			outputs: records{
				reply("none"), reply("2000"), at(2500, pair("moved", "2 event-time 2500")), reply("3000"),
				at(farTime, pair("far", "2 event-time 9007199254740993")),
			},
			failures: failures{{"error", "bad timer"}},
		},
		// This one is last, since through Kafka the timer may fire some time after its record.
		{
			name:    "a wall-time timer",
			inputs:  records{do("set-wall", "past", "1700000000000")},
			outputs: records{at(1700000000000, pair("past", "0 wall-time 1700000000000"))},
		},
	}
}
