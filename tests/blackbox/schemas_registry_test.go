package blackbox

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

// withRegistry runs cases side by side on one host. The id 1 is that of orderSchema.
func withRegistry(t *testing.T, cases map[string]func(*world, *fakeRegistry, string)) {
	w, registry := worldWithFakeRegistry(t)
	registry.add("orders-value", orderSchema)
	bound := map[string]func(*world, string){}
	for name, test := range cases {
		bound[name] = func(w *world, name string) { test(w, registry, name) }
	}
	sideBySideIn(w, bound)
}

// wantOneLetter requires that just one record has failed, and what its cause says.
func (w *world) wantOneLetter(spec harness.Spec, parts ...string) {
	w.t.Helper()
	letters := w.read(spec.DeadLetterTopic)
	wantEqual(w.t, "the dead letters", len(letters), 1)
	wantContains(w.t, "the cause", headerOf(letters[0], "ichido.error.message"), parts...)
}

func TestWhatIsAskedOfTheRegistry(t *testing.T) {
	t.Parallel()
	withRegistry(t, map[string]func(*world, *fakeRegistry, string){
		"registered":   inputSchemaIsRegisteredForTheOutput,
		"unregistered": trialsAndUnregisteredOutputsRegisterNothing,
		"no-right":     outputWaitsForTheRightToRegister,
		"incompatible": refusedRegistrationFailsItsRecord,
		"foreign-id":   idOfAnotherContextIsNotCopied,
		"rule":         schemaThatEncryptsIsNotWritten,
		"hidden":       schemaThatMayNotBeReadCostsNoRecord,
		"huge":         hugeSchemaFailsItsRecord,
	})
	// It changes the answer for the id 1.
	withRegistry(t, map[string]func(*world, *fakeRegistry, string){"context": idsAndReferencesAreThoseOfTheContext})
}

func inputSchemaIsRegisteredForTheOutput(w *world, registry *fakeRegistry, name string) {
	spec := w.maskingSpec(name)
	in, out := spec.Inputs[0], spec.Outputs[0]
	spec.Formats = map[string]harness.Formats{in: {Key: "registry", Value: "registry"}, out: {Key: "input", Value: "input"}}
	text, second := registry.add(in+"-key", `"string"`), registry.add(in+"-value", orderSchemaOf(name))
	w.deploy(name, spec)
	wantEqual(w.t, "the versions before any record", len(registry.versions(out+"-value")), 0)
	for _, id := range []int{1, second, 1} {
		w.produce(in, keyed(framed(text, "k"), framed(id, "a", 1)))
	}
	w.drain(name)
	w.wantValues(out, framed(1, "***", 1), framed(second, "***", 1), framed(1, "***", 1))
	wantEqual(w.t, "the key", string(w.read(out)[0].Key), framed(text, "k"))
	wantEqual(w.t, "the keys' versions", len(registry.versions(out+"-key")), 1)
	wantEqual(w.t, "the values' versions", len(registry.versions(out+"-value")), 2)
}

func trialsAndUnregisteredOutputsRegisterNothing(w *world, registry *fakeRegistry, name string) {
	spec := w.maskingSpec(name)
	in, out := spec.Inputs[0], spec.Outputs[0]
	w.deploy(name, spec)
	w.cli("deploy", "--name", name, "--value-format", out+"=input-unregistered")
	w.waitFor(name, "to run the second revision", func(t harness.Transform) bool {
		return len(t.Status.Partitions) == 1 && t.Status.Partitions[0].Revision == 2
	})
	w.send(in, framed(1, "a", 1))
	w.drain(name)
	w.wantValues(out, framed(1, "***", 1))

	wantContains(w.t, "a preview", w.preview(name, fields{"spec": spec, "last": 1}).Results[0].Candidate.String(), "***")
	w.startRollout(name, spec, harness.Guard{Records: 100_000})
	w.startStream(in, func(i int) *kgo.Record { return &kgo.Record{Value: []byte(framed(1, "a", i))} })
	w.waitTally(name, 20)
	wantEqual(w.t, "the shadow's failures", w.transform(name).Rollout.Tally.Failures, 0)
	wantEqual(w.t, "the output's versions", len(registry.versions(out+"-value")), 0)
}

func outputWaitsForTheRightToRegister(w *world, registry *fakeRegistry, name string) {
	spec := w.maskingSpec(name)
	spec.OnError = "skip"
	subject := spec.Outputs[0] + "-value"
	registry.failOn("POST /subjects/"+subject+"/versions", refusing(403, "read only"))
	w.send(spec.Inputs[0], framed(1, "a", 1))
	w.put(name, spec)
	wantContains(w.t, "the problem", w.waitProblem(name, "registry-unavailable").Message, "403", subject, "input-unregistered")

	w.t.Log("someone else registers it, and it gets another id")
	id := registry.add(subject, orderSchema)
	w.drain(name)
	w.wantValues(spec.Outputs[0], framed(id, "***", 1))
}

func refusedRegistrationFailsItsRecord(w *world, registry *fakeRegistry, name string) {
	spec := w.deadLettering(w.maskingSpec(name))
	subject := spec.Outputs[0] + "-value"
	known := registry.add(subject, orderSchemaOf(name))
	registry.failOn("POST /subjects/"+subject+"/versions", refusing(409, "it is incompatible"))
	w.send(spec.Inputs[0], framed(1, "a", 1), framed(known, "a", 2))
	w.put(name, spec)
	w.drain(name)
	w.wantValues(spec.Outputs[0], framed(known, "***", 2))
	w.wantOneLetter(spec, subject, "it is incompatible")
}

// The default context has other schemas with the same id and the same subject.
func idsAndReferencesAreThoseOfTheContext(w *world, registry *fakeRegistry, name string) {
	const place = `{"type": "record", "name": "Place", "fields": [{"name": %q, "type": "string"}]}`
	spec := w.maskingSpec(name)
	delete(spec.Formats, spec.Outputs[0])
	id := registry.store(storedSchema{
		Subject:    ":.eu:" + spec.Inputs[0] + "-value",
		Schema:     `{"type": "record", "name": "Visit", "fields": [{"name": "at", "type": "Place"}, {"name": "email", "type": "string"}]}`,
		References: []fields{{"name": "Place", "subject": "place", "version": 1}},
	})
	wantEqual(w.t, "the context's first id", id, 1)
	registry.add("place", fmt.Sprintf(place, "state"))
	registry.add(":.eu:place", fmt.Sprintf(place, "city"))
	// As in the releases that name a schema's subject only among its versions.
	stored := registry.versions(":.eu:" + spec.Inputs[0] + "-value")[0]
	reply := func(body any) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(body) }
	}
	registry.failOn(requestForID(id), reply(fields{"schema": stored.Schema, "references": stored.References}))
	registry.failOn(requestForID(id)+"/versions", reply([]storedSchema{stored}))
	w.send(spec.Inputs[0], framed(id, "Oslo", "a"))
	w.put(name, spec)
	w.drain(name)
	w.wantValues(spec.Outputs[0], `{"at":{"city":"Oslo"},"email":"***"}`)
}

func idOfAnotherContextIsNotCopied(w *world, registry *fakeRegistry, name string) {
	spec := w.deadLettering(w.maskingSpec(name))
	spec.Formats[spec.Outputs[0]] = harness.Formats{Value: "input-unregistered"}
	id := registry.add(":.us:"+spec.Inputs[0]+"-value", orderWith(`{"name": "note", "type": "string"}, {"name": "email", "type": "string"}`))
	wantEqual(w.t, "the context's first id", id, 1)
	w.send(spec.Inputs[0], framed(id, "hello", "a"))
	w.put(name, spec)
	w.drain(name)
	w.wantValues(spec.Outputs[0])
	w.wantOneLetter(spec, "another context")
	wantContains(w.t, "the letter", w.cli("consume", spec.DeadLetterTopic), `"note":"hello"`)
}

func schemaThatEncryptsIsNotWritten(w *world, registry *fakeRegistry, name string) {
	withRule := func(rule, kind, executor string) int {
		rules := []fields{{"name": rule, "kind": kind, "type": executor, "mode": "WRITEREAD"}}
		return registry.store(storedSchema{Subject: rule, Schema: orderSchemaOf(rule), RuleSet: fields{"domainRules": rules}})
	}
	encrypted, checked := withRule("hide-pii", "TRANSFORM", "ENCRYPT"), withRule("has-cents", "CONDITION", "CEL")
	spec := w.deadLettering(w.maskingSpec(name))
	spec.Formats[spec.Outputs[0]] = harness.Formats{Value: fields{"subject": "hide-pii"}}
	_, err := w.host.API.Put(name, spec)
	wantProblem(w.t, err, 422, "invalid-spec", "hide-pii (ENCRYPT)")

	w.send(spec.Inputs[0], framed(encrypted, "a", 1), framed(checked, "a", 2))
	w.put(name, likeItsInput(spec))
	w.drain(name)
	w.wantValues(spec.Outputs[0], framed(checked, "***", 2))
	w.wantOneLetter(spec, "hide-pii (ENCRYPT)")
	wantEqual(w.t, "the output's versions", len(registry.versions(spec.Outputs[0]+"-value")), 1)
}

// Karapace calls an id unknown when the right to read its subject is missing.
func schemaThatMayNotBeReadCostsNoRecord(w *world, registry *fakeRegistry, name string) {
	spec := w.maskingSpec(name)
	spec.OnError = "skip"
	subject := spec.Inputs[0] + "-value"
	id := registry.add(subject, orderSchemaOf(name))
	registry.failOn(requestForID(id), noSuchSchema)
	registry.failOn("GET /subjects/"+subject+"/versions/latest", refusing(403, "Forbidden"))
	w.send(spec.Inputs[0], framed(id, "a", 1))
	w.put(name, spec)
	wantContains(w.t, "the problem", w.waitProblem(name, "registry-unavailable").Message, "403")
	registry.failOn(requestForID(id), nil)
	w.drain(name)
	w.wantValues(spec.Outputs[0], framed(id, "***", 1))
}

func hugeSchemaFailsItsRecord(w *world, registry *fakeRegistry, name string) {
	spec := w.deadLettering(w.maskingSpec(name))
	huge := registry.add(name, orderSchemaOf(strings.Repeat("x", 9<<20)))
	w.send(spec.Inputs[0], framed(huge, "a", 1), framed(1, "a", 2))
	w.put(name, spec)
	w.drain(name)
	w.wantValues(spec.Outputs[0], framed(1, "***", 2))
	w.wantOneLetter(spec, "8 MiB")
}

func TestRegistryGetsTheHeadersGiven(t *testing.T) {
	t.Parallel()
	const cluster, pool = "target-sr-cluster", "Confluent-Identity-Pool-Id"
	for name, options := range map[string]harness.HostOptions{
		"flags":       {Flags: []string{"--schema-registry-header", cluster + "=lsrc-1", "--schema-registry-header", pool + "=pool=2"}},
		"environment": {Env: []string{"ICHIDO_SCHEMA_REGISTRY_HEADERS=" + cluster + "=lsrc-1," + pool + "=pool=2"}},
	} {
		t.Run(name, func(t *testing.T) {
			w, registry := emptyWorld(t), startFakeRegistry(t)
			options.Env = append(options.Env, "ICHIDO_SCHEMA_REGISTRY="+registry.url, "ICHIDO_SCHEMA_REGISTRY_TOKEN="+registryToken)
			noError(t, w.newHost(options).Restart())
			spec := w.maskingSpec("t")
			spec.Formats[spec.Outputs[0]] = harness.Formats{Value: fields{"type": "avro", "schema": orderSchema}}
			w.put("t", spec)
			wantList(t, "the headers", []string{registry.lastHeader(cluster), registry.lastHeader(pool)}, []string{"lsrc-1", "pool=2"})
		})
	}
}

func TestTableOutlastsARegistryThatForgetsASchema(t *testing.T) {
	t.Parallel()
	withRegistry(t, map[string]func(*world, *fakeRegistry, string){
		"short": tableWaitsAtARowOfAnUnknownSchema,
		"long":  tableIsLoadedAgainWhenASchemaComes,
	})
}

// tableOfText deploys a puppet whose table has "old" under the key "a". It also returns the id of that row's schema.
func (w *world) tableOfText(registry *fakeRegistry, name string) (harness.Spec, int) {
	w.t.Helper()
	spec, text := w.pipe(name, "puppet", 1), registry.add(name, `"string"`)
	spec.Tables = []string{w.topic(name+"-rows", 1, "cleanup.policy=compact")}
	spec.Formats = map[string]harness.Formats{spec.Tables[0]: {Key: "registry", Value: "registry"}}
	w.produce(spec.Tables[0], keyed(framed(text, "a"), framed(text, "old")))
	w.put(name, spec)
	wantList(w.t, "the row at first", w.lookUp(name, spec, "a"), []string{`"old"`})
	return spec, text
}

func tableWaitsAtARowOfAnUnknownSchema(w *world, registry *fakeRegistry, name string) {
	spec, _ := w.tableOfText(registry, name)
	late := registry.add(name, `{"type": "string"}`)
	firstAsked := sync.OnceValue(time.Now)
	registry.failOn(requestForID(late), func(reply http.ResponseWriter, r *http.Request) {
		if time.Since(firstAsked()) < 3*time.Second {
			noSuchSchema(reply, r)
			return
		}
		registry.failOn(requestForID(late), nil)
		fmt.Fprint(reply, `{"schema": "\"string\""}`)
	})
	w.produce(spec.Tables[0], keyed(framed(late, "a"), framed(late, "new")))
	wantList(w.t, "the very next look-up", w.lookUp(name, spec, "a"), []string{`"new"`})
}

func tableIsLoadedAgainWhenASchemaComes(w *world, registry *fakeRegistry, name string) {
	spec, text := w.tableOfText(registry, name)
	late := registry.add(name, `{"type": "string"}`)
	registry.failOn(requestForID(late), noSuchSchema)
	w.produce(spec.Tables[0], keyed(framed(late, "a"), framed(text, "new")),
		keyed(framed(text, "b"), framed(late, "added")), keyed(framed(text, "c"), framed(text, "after")))
	wantList(w.t, "once the copy has gone on", w.lookUp(name, spec, "c", "a"), []string{`"after"`, `"old"`})

	registry.failOn(requestForID(late), nil)
	waitUntil(w.t, "the new row to be served", func() error {
		if row := w.lookUp(name, spec, "a")[0]; row != `"new"` {
			wantEqual(w.t, "the row until then", row, `"old"`)
			return fmt.Errorf("it is %s", row)
		}
		return nil
	})
	wantList(w.t, "the other rows", w.lookUp(name, spec, "b", "c"), []string{`"added"`, `"after"`})
}
