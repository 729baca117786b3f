package blackbox

import "testing"

// A host that has followed such a table keeps rows that a new host never sees.
func TestTableWhoseRowsExpireIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.pipe("t", "puppet", 1)
	const both = "cleanup.policy=compact,delete"
	for _, table := range []string{
		w.topic("by-age", 1, both, retainedFor(oneDay)), w.topic("by-size", 1, both, "retention.ms=-1", "retention.bytes=1000000"),
	} {
		spec.Tables = []string{table}
		_, err := w.host.API.Put("t", spec)
		wantEqual(t, "the field", wantProblem(t, err, 422, "invalid-spec", table).Field, "tables")
	}

	table := w.topic("for-ever", 1, both, "retention.ms=-1")
	spec.Tables = []string{table}
	w.produce(table, keyed("k", "v"))
	w.put("t", spec)
	wantList(t, "at first", w.lookUp("t", spec, "k"), []string{"v"})
	noError(t, w.kafka.SetTopicConfig(table, "retention.ms", "86400000"))
	wantContains(t, "the problem", w.waitProblem("t", "table-unavailable").Message, table)
	noError(t, w.kafka.SetTopicConfig(table, "cleanup.policy", "compact"))
	wantList(t, "once mended", w.lookUp("t", spec, "k"), []string{"v"})
}
