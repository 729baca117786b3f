package blackbox

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

const orderSchema = `{"type": "record", "name": "Order", "fields": [{"name": "email", "type": "string"}, {"name": "cents", "type": "long"}]}`

// orderSchemaOf differs from orderSchema only in its doc, so that no registry takes them for one.
func orderSchemaOf(doc string) string { return fmt.Sprintf(`{"doc": %q, %s`, doc, orderSchema[1:]) }

// likeItsInput decodes a spec's input, and encodes its output with the same schemas.
func likeItsInput(spec harness.Spec) harness.Spec {
	spec.Formats = map[string]harness.Formats{spec.Inputs[0]: {Value: "registry"}, spec.Outputs[0]: {Value: "input"}}
	return spec
}

func (w *world) maskingSpec(name string) harness.Spec {
	return likeItsInput(configured(w.pipe(name, "mask", 1), "FIELD=email"))
}

func TestSchemas(t *testing.T) {
	t.Parallel()
	w, registry := worldWithFakeRegistry(t)
	registry.add("orders-value", orderSchema)
	for name, test := range map[string]func(*world, *fakeRegistry, string){
		"bad-records": badRecordFailsAlone,
		"misfit":      outputThatDoesNotFitIsRedriven,
		"header":      schemaIsNamedInAHeader,
		"table":       tableAndTimeAreDecoded,
		"hint":        framedTopicWithNoFormatIsPointedOut,
		"shown":       recordsAreShownAndSuppliedAsJSON,
		"guard":       guardComparesDecodedOutputs,
		"redpanda":    redpandaModuleUsesTheRegistry,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(w.in(t), registry, name)
		})
	}
}

func badRecordFailsAlone(w *world, registry *fakeRegistry, name string) {
	nulls := registry.add("nulls", `{"type": "array", "items": "null"}`)
	nested := registry.add("nested", `{"type": "record", "name": "N", "fields": [{"name": "n", "type": ["null", "N"]}]}`)
	good := framed(1, "a@example.com", 250)
	bad := []struct{ value, cause string }{
		{good[:10], "email"},
		{"\x07" + good[1:], "magic byte"},
		{framed(999, "a", 1), "no schema with the id 999"},
		{good + "more", "4 bytes are left over"},
		{framed(nulls, 1_000_000_000, 0), "500000"},
		{framed(nested) + strings.Repeat("\x02", 100_000) + "\x00", "deep"},
	}
	spec := w.deadLettering(w.maskingSpec(name))
	var originals, outputs []string
	for _, record := range bad {
		w.send(spec.Inputs[0], record.value, good)
		originals, outputs = append(originals, record.value), append(outputs, framed(1, "***", 250))
	}
	w.put(name, spec)
	w.drain(name)
	w.wantValues(spec.Outputs[0], outputs...)
	w.wantValues(spec.DeadLetterTopic, originals...)
	for i, letter := range w.read(spec.DeadLetterTopic) {
		wantContains(w.t, "the cause", headerOf(letter, "ichido.error.message"), bad[i].cause)
	}
}

func outputThatDoesNotFitIsRedriven(w *world, _ *fakeRegistry, name string) {
	spec := configured(w.deadLettering(w.maskingSpec(name)), "FIELD=cents")
	w.send(spec.Inputs[0], framed(1, "a@example.com", 250))
	w.put(name, spec)
	w.drain(name)
	letter := w.deadLetters(name, 1)[0]
	wantContains(w.t, "the cause", letter.Error.Message, "cents")
	wantEqual(w.t, "the letter as it is shown", string(letter.Record.Value), `{"email":"a@example.com","cents":250}`)

	w.deploy(name, configured(spec, "FIELD=email"))
	noError(w.t, w.host.API.Redrive(name))
	wantList(w.t, "the output", valuesOf(w.waitRecords(spec.Outputs[0], 1)), []string{framed(1, "***", 250)})
}

func schemaIsNamedInAHeader(w *world, _ *fakeRegistry, name string) {
	const header = "__value_schema_id"
	guid := append(append([]byte{1}, make([]byte, 15)...), 1)
	spec := w.maskingSpec(name)
	w.produce(spec.Inputs[0], &kgo.Record{Value: []byte(avro("a", 1)), Headers: []kgo.RecordHeader{{Key: header, Value: guid}}})
	w.put(name, spec)
	output := w.waitRecords(spec.Outputs[0], 1)[0]
	wantList(w.t, "the value and its header", []string{string(output.Value), headerOf(output, header)}, []string{avro("***", 1), string(guid)})

	w.t.Log("the header goes when the bytes change format")
	spec.Outputs = []string{w.topic(name+"-json", 1)}
	spec.Formats = map[string]harness.Formats{spec.Inputs[0]: {Value: "registry"}}
	w.put(name+"-json", spec)
	output = w.waitRecords(spec.Outputs[0], 1)[0]
	wantEqual(w.t, "the record", fmt.Sprint(string(output.Value), output.Headers), `{"email":"***","cents":1}[]`)
}

func tableAndTimeAreDecoded(w *world, registry *fakeRegistry, name string) {
	text := registry.add("text", `"string"`)
	table := w.topic(name+"-rows", 1, "cleanup.policy=compact")
	w.produce(table, keyed(framed(text, "a@example.com"), framed(1, "in the table", 7)))
	spec := configured(w.pipe(name, "enrich", 1), "TABLE="+table, "FIELD=email", "INTO=row")
	spec.Tables, spec.Time.Field = []string{table}, "/cents"
	spec.Formats = map[string]harness.Formats{spec.Inputs[0]: {Value: "registry"}, table: {Key: "registry", Value: "registry"}}
	w.send(spec.Inputs[0], framed(1, "a@example.com", int(ms(5))))
	w.put(name, spec)
	output := w.waitRecords(spec.Outputs[0], 1)[0]
	wantContains(w.t, "the output", string(output.Value), `"row":{"email":"in the table","cents":7}`)
	wantEqual(w.t, "its time", output.Timestamp.UnixMilli(), ms(5))
}

func framedTopicWithNoFormatIsPointedOut(w *world, _ *fakeRegistry, name string) {
	spec := w.maskingSpec(name)
	spec.Formats = nil
	w.send(spec.Inputs[0], framed(1, "a", 1))
	wantContains(w.t, "the notes", strings.Join(w.put(name, spec).Notes, "\n"), spec.Inputs[0], "formats")
	wantContains(w.t, "the halt", w.waitHalt(name, "record-failed").Halt.Message, "formats")

	w.cli("deploy", "--name", name, "--value-format", spec.Inputs[0]+"=registry", "--value-format", spec.Outputs[0]+"=input")
	wantList(w.t, "the output", valuesOf(w.waitRecords(spec.Outputs[0], 1)), []string{framed(1, "***", 1)})
}

func recordsAreShownAndSuppliedAsJSON(w *world, _ *fakeRegistry, name string) {
	const order, masked = `{"email":"a","cents":9007199254740993}`, `{"email":"***","cents":9007199254740993}`
	spec := w.maskingSpec(name)
	w.deploy(name, spec)
	w.cli("produce", spec.Inputs[0], "--value-format", "orders-value", "--input", tempFile(w.t, "in.json", order))
	w.wantRefusal([]string{"produce", spec.Inputs[0], "--value-format", "orders-value", "--input", tempFile(w.t, "in.json", `{"emial": "a"}`)}, "emial")
	w.wantValues(spec.Inputs[0], framed(1, "a", 1<<53+1))
	w.drain(name)
	wantEqual(w.t, "consume", w.cli("consume", spec.Outputs[0]), masked+"\n")

	result := w.preview(name, fields{"last": 1}).Results[0]
	wantEqual(w.t, "the preview's input", fmt.Sprint(string(result.Input.Value), " ", result.Input.Schemas.Value.Name), order+" Order")
	wantContains(w.t, "its output", result.Candidate.String(), "***")

	run := []string{"run", guestPath(w.t, "mask"), "--set", "FIELD=email", "--schema", "input-value=" + tempFile(w.t, "order.avsc", orderSchema), "--value-format", "input=registry", "--value-format", "output=input"}
	wantOutput(w.t, runIchido(w.t, order, run...), 0, masked)
	wantContains(w.t, "the error", runIchido(w.t, `{"email": "a", "cents": "many"}`, run...).Stderr, "cents")
}

func guardComparesDecodedOutputs(w *world, _ *fakeRegistry, name string) {
	spec := w.maskingSpec(name)
	w.deploy(name, spec)
	w.startStream(spec.Inputs[0], func(i int) *kgo.Record { return &kgo.Record{Value: []byte(framed(1, "a@example.com", i))} })
	id := w.startRollout(name, configured(spec, "FIELD=other", "MISSING=pass"), harness.Guard{Records: 20, MaxDifferenceRate: new(0.0)})
	wantContains(w.t, "an example", w.wantVerdict(name, id, "rejected").Tally.Examples[0].Detail, "email", "a@example.com", "***")
}

func redpandaModuleUsesTheRegistry(w *world, registry *fakeRegistry, name string) {
	const refused, allowed = "[None, None, Some(Unknown(-2))]", "[None, None, None]"
	registry.add("orders", orderSchema)
	spec := w.pipe(name, redpandaRegistry, 1)
	w.send(spec.Inputs[0], "a")
	w.put(name, spec)
	w.drain(name)
	spec.RegisterSchemas = true
	wantContains(w.t, "a preview", w.preview(name, fields{"spec": spec, "last": 1}).Results[0].Candidate.String(), allowed)
	wantEqual(w.t, "the versions after a preview", len(registry.versions("orders")), 1)
	w.deploy(name, spec)
	w.send(spec.Inputs[0], "b")
	w.drain(name)
	w.wantValues(spec.Outputs[0], refused, allowed)
	wantEqual(w.t, "the versions", len(registry.versions("orders")), 2)
}

func TestRegistryFaultCostsNoRecord(t *testing.T) {
	t.Parallel()
	w, registry := worldWithFakeRegistry(t)
	spec := w.maskingSpec("t")
	spec.OnError = "skip"
	w.deploy("t", spec)
	answering := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, fmt.Sprintf(`{"message": %q}`, r.Header.Get("Authorization")), status)
		}
	}
	var outputs []string
	for cause, fault := range map[string]http.HandlerFunc{
		"answers 401":       answering(401),
		"answers 429":       answering(429),
		"answers 500":       answering(500),
		"the URL's path":    answering(404),
		"cannot be reached": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"":                  func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		// A schema that the host has not seen.
		id := registry.add("orders-value", orderSchemaOf(cause))
		registry.fail(fault)
		w.send(spec.Inputs[0], framed(id, "a", id))
		message := w.waitProblem("t", "registry-unavailable").Message
		wantContains(t, "the problem", message, cause)
		wantAbsent(t, "the problem", message, registryToken)
		registry.fail(nil)
		w.drain("t")
		w.waitState("t", "running")
		outputs = append(outputs, framed(id, "***", id))
	}
	w.wantValues(spec.Outputs[0], outputs...)
	wantAbsent(t, "the host's log", w.host.Log(), registryToken)
}

func TestDeployOutlastsALostReplyFromTheRegistry(t *testing.T) {
	t.Parallel()
	w, registry := worldWithFakeRegistry(t)
	spec := w.maskingSpec("t")
	spec.Formats[spec.Outputs[0]] = harness.Formats{Value: "registry"}
	id := registry.add(spec.Outputs[0]+"-value", orderSchema)
	registry.fail(func(_ http.ResponseWriter, r *http.Request) {
		registry.fail(nil)
		<-r.Context().Done()
	})
	w.deploy("t", spec)
	w.send(spec.Inputs[0], framed(id, "a", 1))
	w.drain("t")
	w.wantValues(spec.Outputs[0], framed(id, "***", 1))
}

func TestFormatsNeedARegistry(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	_, err := w.host.API.Put("t", w.maskingSpec("t"))
	wantProblem(t, err, 422, "invalid-spec", "--schema-registry")
}
