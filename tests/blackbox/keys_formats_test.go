package blackbox

import (
	"fmt"
	"testing"

	"ichido/tests/harness"
)

func TestKeysMeetWhateverTheirFormat(t *testing.T) {
	t.Parallel()
	w, registry := worldWithFakeRegistry(t)
	// Debezium names each table's key after its topic.
	recordKey := func(topic string) func(int) string {
		schema := registry.add(topic+"-key", fmt.Sprintf(`{"type": "record", "name": "Key", "namespace": "shop.%s", "fields": [{"name": "id", "type": "long"}]}`, topic))
		return func(id int) string { return framed(schema, id) }
	}
	text := registry.add("text", `"string"`)
	sideBySideIn(w, map[string]func(*world, string){
		"records": formattedKeysJoin(recordKey("orders"), recordKey("payments"), "registry", `{"id":7}`),
		"text":    formattedKeysJoin(func(id int) string { return framed(text, orderKey(id)) }, orderKey, nil, orderKey(7)),
		"undeclared": func(w *world, name string) {
			spec := w.leftJoinSpec(name, 1, 1)
			spec.Formats = map[string]harness.Formats{spec.Inputs[0]: {Value: "registry"}}
			w.produce(spec.Inputs[0], keyed(framed(text, "tea"), framed(text, "green")))
			w.put(name, spec)
			wantContains(w.t, "the halt", w.waitHalt(name, "record-failed").Halt.Message, "key", "format")
		},
	})
}

// The orders' keys are Avro. The guest must see the seventh as seventhKey.
func formattedKeysJoin(ofOrder, ofPayment func(id int) string, paymentFormat any, seventhKey string) func(*world, string) {
	return func(w *world, name string) {
		spec := w.leftJoinSpec(name, 6, 6)
		spec.Formats = map[string]harness.Formats{spec.Inputs[0]: {Key: "registry"}}
		if paymentFormat != nil {
			spec.Formats[spec.Inputs[1]] = harness.Formats{Key: paymentFormat}
		}
		w.produce(spec.Inputs[0], sixty(ofOrder)...)
		w.produce(spec.Inputs[1], sixty(ofPayment)...)
		w.put(name, spec)
		w.wantSixtyPaid(name, spec, ofOrder)
		keys := map[string]string{}
		for _, pair := range w.read(spec.Outputs[0]) {
			keys[string(pair.Value)] = string(pair.Key)
		}
		wantEqual(w.t, "the key that the guest saw", keys[`{"left":7,"right":7}`], seventhKey)
	}
}
