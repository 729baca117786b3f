package main

import "ichido/tests/harness"

// A query has its SQL under its name, in batch/ and flink/.
type query struct {
	name   string
	inputs []string
	// stages are its transforms in Ichido. The first reads the inputs, and each other one the stage before it.
	stages []harness.Spec
}

var (
	bids              = []string{"bid"}
	peopleAndAuctions = []string{"person", "auction"}
	byPerson          = map[string]string{"person": "/id", "auction": "/seller"}
)

var queries = []query{
	{"q0", bids, []harness.Spec{{Module: "q0"}}},
	{"q1", bids, []harness.Spec{{Module: "q1"}}},
	{"q2", bids, []harness.Spec{{Module: "q2"}}},
	{"q3", peopleAndAuctions, []harness.Spec{{Module: "q3", State: true, KeyBy: byPerson}}},
	{"q5", bids, []harness.Spec{{Module: "q5-counts", State: true}, {Module: "q5-hottest", State: true}}},
	{"q7", bids, []harness.Spec{{Module: "q7", State: true}, {Module: "q7", State: true}}},
	{"q8", peopleAndAuctions, []harness.Spec{{Module: "q8", State: true, KeyBy: byPerson}}},
	{"q11", bids, []harness.Spec{{Module: "q11", State: true, KeyBy: "/bidder"}}},
	{"q13", bids, []harness.Spec{{Module: "q13", Tables: []string{sideInput}}}},
}

func queryNames() (names []string) {
	for _, q := range queries {
		names = append(names, q.name)
	}
	return names
}
