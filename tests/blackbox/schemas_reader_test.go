package blackbox

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"ichido/tests/harness"
)

func TestReadersSchemas(t *testing.T) {
	t.Parallel()
	withRegistry(t, map[string]func(*world, *fakeRegistry, string){
		"avro":     maskGoesOnThroughAnAvroRename,
		"inline":   readerThatIsSpelledOutHasASubjectOfItsOwn,
		"protobuf": maskGoesOnThroughAProtobufRename,
		"pinned":   readerStaysPinnedWhenDeployedAgain,
		"refused":  readerIsOnlyForAnInputsValue,
	})
}

func orderWith(members string) string {
	return `{"type": "record", "name": "Order", "fields": [` + members + `]}`
}

func maskGoesOnThroughAnAvroRename(w *world, registry *fakeRegistry, name string) {
	spec := w.deadLettering(w.maskingSpec(name))
	subject := spec.Inputs[0] + "-value"
	first := registry.add(subject, orderSchemaOf(name))
	renamed := registry.add(subject, orderWith(`{"name": "cents", "type": "int"}, {"name": "phone", "type": "string"},
		{"name": "contact", "aliases": ["email"], "type": "string"}`))
	noAlias := registry.add(subject, strings.Replace(orderSchema, "email", "contact", 1))
	spec.Formats[spec.Inputs[0]] = harness.Formats{Value: fields{"subject": subject, "version": 1}}
	w.send(spec.Inputs[0], framed(first, "a", 1), framed(renamed, 2, "555", "b"), framed(noAlias, "c", 3))
	w.put(name, spec)
	w.drain(name)
	w.wantValues(spec.Outputs[0], framed(first, "***", 1), framed(first, "***", 2))
	w.wantOneLetter(spec, "email", "no default")
}

func readerStaysPinnedWhenDeployedAgain(w *world, registry *fakeRegistry, name string) {
	spec := w.maskingSpec(name)
	subject := spec.Inputs[0] + "-value"
	first := registry.add(subject, orderSchemaOf(name))
	spec.Formats[spec.Inputs[0]] = harness.Formats{Value: fields{"subject": subject}}
	w.put(name, spec)
	wider := registry.add(subject, orderWith(`{"name": "email", "type": "string"}, {"name": "cents", "type": "int"}, {"name": "ssn", "type": "string"}`))
	w.put(name, spec)
	w.send(spec.Inputs[0], framed(wider, "a", 1, "078"))
	wantEqual(w.t, "the revision", w.drain(name).Revision, 1)
	w.wantValues(spec.Outputs[0], framed(first, "***", 1))

	w.t.Log("and under another name")
	w.cli("pause", name)
	spec.Start = fields{"group": w.waitState(name, "paused").Status.Group}
	w.put(name+"-renamed", spec)
	w.send(spec.Inputs[0], framed(wider, "b", 2, "079"))
	w.drain(name + "-renamed")
	w.wantValues(spec.Outputs[0], framed(first, "***", 1), framed(first, "***", 2))
}

func readerThatIsSpelledOutHasASubjectOfItsOwn(w *world, registry *fakeRegistry, name string) {
	const at = `{"name": "at", "type": {"type": "long", "logicalType": "timestamp-%s"}, "default": 0}`
	reader := orderWith(`{"name": "contact", "aliases": ["email"], "type": "string"}, ` + fmt.Sprintf(at, "millis"))
	micros := registry.add(name, orderWith(`{"name": "email", "type": "string"}, `+fmt.Sprintf(at, "micros")))
	spec := configured(w.deadLettering(w.pipe(name, "mask", 1)), "FIELD=contact")
	spec.Formats = map[string]harness.Formats{spec.Inputs[0]: {Value: fields{"type": "avro", "schema": reader}}}
	w.send(spec.Inputs[0], framed(micros, "a", 1), framed(1, "b", 2))
	w.put(name, spec)
	w.drain(name)
	wantMatch(w.t, "the output", strings.Join(valuesOf(w.read(spec.Outputs[0])), "\n"), `^\{"contact":"\*\*\*","at":"1970-01-01T00:00:00(\.000)?Z"\}$`)
	w.wantOneLetter(spec, "unit")

	wantEqual(w.t, "the producers' versions", len(registry.versions(spec.Inputs[0]+"-value")), 0)
	wantEqual(w.t, "whether it has its own subject", slices.ContainsFunc(registry.all(), func(s storedSchema) bool {
		return s.Schema == reader && strings.HasPrefix(s.Subject, "ichido-reader-")
	}), true)
}

func maskGoesOnThroughAProtobufRename(w *world, registry *fakeRegistry, name string) {
	spec := w.deadLettering(w.maskingSpec(name))
	subject := spec.Inputs[0] + "-value"
	add := func(members string) int {
		return registry.store(storedSchema{Subject: subject, SchemaType: "PROTOBUF", Schema: `syntax = "proto3"; message Order {` + members + `}`})
	}
	// The zero names the file's first message.
	order := func(id int, body string) string { return framed(id, 0) + body }
	first, renamed, retyped := add("string email = 1;"), add("string contact = 1; string phone = 2;"), add("int64 email = 1;")
	spec.Formats[spec.Inputs[0]] = harness.Formats{Value: fields{"subject": subject, "version": 1, "message": "Order"}}
	w.send(spec.Inputs[0], order(first, "\x0a\x01a"), order(renamed, "\x0a\x01b\x12\x03555"), order(retyped, "\x08\x07"))
	w.put(name, spec)
	w.drain(name)
	w.wantValues(spec.Outputs[0], order(first, "\x0a\x03***"), order(first, "\x0a\x03***"))
	w.wantOneLetter(spec, "another type")
}

func readerIsOnlyForAnInputsValue(w *world, registry *fakeRegistry, name string) {
	spec, reader := w.pipe(name, "puppet", 1), fields{"subject": "orders-value"}
	spec.Tables = []string{w.topic(name+"-rows", 1, "cleanup.policy=compact")}
	wantRefused := func(topic string, formats harness.Formats, reason string) {
		w.t.Helper()
		spec.Formats = map[string]harness.Formats{topic: formats}
		_, err := w.host.API.Put(name, spec)
		wantProblem(w.t, err, 422, "invalid-spec", reason)
	}
	wantRefused(spec.Inputs[0], harness.Formats{Key: reader}, `must be "registry"`)
	wantRefused(spec.Tables[0], harness.Formats{Value: reader}, `must be "registry"`)
	wantRefused(spec.Inputs[0], harness.Formats{Value: fields{"type": "json", "schema": `{"type": "object"}`}}, "Avro or Protobuf")
	wantEqual(w.t, "whether the refused one was registered", slices.ContainsFunc(registry.all(), func(s storedSchema) bool { return s.SchemaType == "JSON" }), false)
}
