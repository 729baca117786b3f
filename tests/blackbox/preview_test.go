package blackbox

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"ichido/tests/harness"
)

type previewSide struct {
	Module            string
	Version, Failures int
	Logs              []any
}

type previewOutcome struct {
	Outputs []harness.Record
	Error   *struct{ Kind, Message string }
}

func (o *previewOutcome) String() string {
	if o == nil {
		return "none"
	}
	if o.Error != nil {
		return "<" + o.Error.Kind + ">"
	}
	var values []string
	for _, output := range o.Outputs {
		values = append(values, string(output.Value))
	}
	return strings.Join(values, ",")
}

type previewReply struct {
	Candidate   previewSide
	Current     *previewSide
	Differences int
	Results     []struct {
		Input              harness.Record
		Candidate, Current *previewOutcome
		Differs            bool
	}
}

// lines gives each result as "input | current | candidate | differs".
func (p previewReply) lines() (lines []string) {
	for _, r := range p.Results {
		lines = append(lines, fmt.Sprintf("%s | %s | %s | %t", r.Input.Value, r.Current, r.Candidate, r.Differs))
	}
	return lines
}

type fields = map[string]any

func (w *world) preview(name string, request fields) (reply previewReply) {
	w.t.Helper()
	_, err := w.host.API.Call("POST", harness.TransformPath(name)+"/preview", request, &reply)
	noError(w.t, err)
	return reply
}

func suppliedRecords(values ...string) (records []harness.Record) {
	for _, value := range values {
		records = append(records, harness.Record{Value: harness.Bytes(value)})
	}
	return records
}

// endsOf returns where topics end, aborted and unfinished writes included.
func (w *world) endsOf(topics ...string) (ends []map[int32]int64) {
	w.t.Helper()
	for _, topic := range topics {
		end, err := w.kafka.EndOffsets(topic)
		noError(w.t, err)
		ends = append(ends, end)
	}
	return ends
}

func TestPreviewShowsDifferencesAndChangesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.deadLettering(w.pipe("t", "puppet", 1))
	table := w.topic("table", 1, "cleanup.policy=compact")
	spec.State, spec.Tables = true, []string{table}
	in := spec.Inputs[0]
	w.produce(table, keyed("rate", "7"))
	w.send(in, "old", "!put kept 1", "fine")
	noError(t, w.begin(in, onPartition(0, "aborted")...).Abort())
	w.send(in, "odd", "!fail always", "!count n")
	w.put("t", spec)
	w.drain("t")
	w.uploadAs("puppet", guestBytes(t, "identity"))
	watched := []string{in, spec.Outputs[0], spec.DeadLetterTopic, w.changelogOf("t"), w.internal("catalog")}
	before := w.endsOf(watched...)

	t.Log("a spec, on the newest committed records")
	reply := w.preview("t", fields{"spec": configured(spec, "FAIL_ON=odd"), "last": 4})
	wantList(t, "the results", reply.lines(), []string{
		"fine | fine | fine | false",
		"odd | odd | <error> | true",
		"!fail always | <error> | <error> | false",
		"!count n | 1 | 1 | false",
	})
	wantEqual(t, "differences and failures", []int{reply.Differences, reply.Current.Failures, reply.Candidate.Failures}, []int{1, 1, 2})
	wantContains(t, "the error", reply.Results[1].Candidate.Error.Message, "refused by FAIL_ON")
	wantEqual(t, "the input's offset", *reply.Results[0].Input.Offset, 2)
	wantEqual(t, "the output's topic", reply.Results[0].Candidate.Outputs[0].Topic, spec.Outputs[0])

	t.Log("supplied records see the real tables, and state of their own")
	reply = w.preview("t", fields{"spec": configured(spec, "PREFIX=+"), "records": suppliedRecords(
		"!put kept 2; get kept", "!lookup "+table+" rate", "!log warn only a rehearsal", "!trap", "!spin", "!emit topic=elsewhere",
	)})
	wantList(t, "the results", reply.lines(), []string{
		"!put kept 2; get kept | 2 | +2 | true",
		"!lookup " + table + " rate | 7 | +7 | true",
		"!log warn only a rehearsal |  |  | false",
		"!trap | <trap> | <trap> | false",
		"!spin | <limit> | <limit> | false",
		"!emit topic=elsewhere | <output> | <output> | false",
	})
	wantContains(t, "the candidate's logs", fmt.Sprint(reply.Candidate.Logs), "only a rehearsal")

	t.Log("a stored version, through the command line")
	reply = cliJSON[previewReply](w, "preview", "t", "--version", "2", "--last", "1")
	wantList(t, "the results", reply.lines(), []string{"!count n | 1 | !count n | true"})
	wantEqual(t, "the versions", []int{reply.Current.Version, reply.Candidate.Version}, []int{1, 2})
	shown := w.cli("preview", "t", "--version", "2", "--input", tempFile(t, "in.txt", "!fail hex:41 not today\n"))
	wantContains(t, "preview", shown, "!fail hex:41 not today", "differ")

	t.Log("a transform that does not exist yet")
	draft := configured(spec, "PREFIX=new:")
	draft.Version, draft.Outputs, draft.CreateTopics = 1, []string{w.name("draft-out")}, true
	reply = w.preview("draft", fields{"spec": draft, "records": suppliedRecords("a")})
	wantList(t, "the results", []string{reply.Results[0].Current.String(), reply.Results[0].Candidate.String()}, []string{"none", "new:a"})
	wantEqual(t, "the current side", reply.Current, nil)
	w.wantStatus(404, "GET", harness.TransformPath("draft"), nil)
	created, err := w.kafka.Topics(draft.Outputs[0])
	noError(t, err)
	wantList(t, "topics created", created, nil)

	t.Log("refusals")
	path := harness.TransformPath("t") + "/preview"
	wantContains(t, "the reply", string(w.wantStatus(422, "POST", path, fields{"spec": configured(spec, "INIT=fail no licence")}).Body), "no licence")
	wantProblem(t, w.request("POST", path, fields{"version": 9}).Problem(), 422, "unknown-module", "9")
	wantProblem(t, w.request("POST", path, fields{"last": 1_000_000}).Problem(), 422, "invalid-request", "last")
	wantProblem(t, w.request("POST", harness.TransformPath("draft")+"/preview", fields{}).Problem(), 404, "not-found", "draft")

	wantEqual(t, fmt.Sprint("the ends of ", watched), w.endsOf(watched...), before)
	w.wantState("t", url.Values{"prefix": {""}}.Encode(), "kept=1", "n=1")
	w.send(in, "!log info for real")
	w.waitLogged("t", "for real")
	w.wantNotLogged("t", "only a rehearsal")
}

func (w *world) wantNotLogged(name, text string) {
	w.t.Helper()
	lines, err := w.host.API.Logs(name)
	noError(w.t, err)
	wantAbsent(w.t, "the log of "+name, fmt.Sprint(lines), text)
}

func wantAbsent(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if at := strings.Index(text, part); at >= 0 {
			t.Fatalf("%s holds %q: %q", what, part, text[max(0, at-200):min(len(text), at+200)])
		}
	}
}
