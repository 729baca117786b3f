package blackbox

import (
	"testing"

	"ichido/tests/harness"
)

func TestMemoryThatTheSystemRefusesBlamesNoRecord(t *testing.T) {
	t.Parallel()
	eachPuppet(t, 1, func(t *testing.T, w *world, spec harness.Spec) {
		name, values := spec.Module, numbered("good", 5)
		spec.OnError, spec.Limits.MemoryMiB = "skip", 2048
		w.deploy(name, configured(spec, "SCRIPT=leak 300; pass"))
		w.send(spec.Inputs[0], "!drop") // the instance is there before the cap
		w.drain(name)

		noError(t, w.host.CapMemory(200))
		w.send(spec.Inputs[0], values...)
		held := w.waitFor(name, "to fail, or to pass over a record", func(t harness.Transform) bool {
			return t.Status.State == "failing" || t.Status.Errors > 0
		})
		wantEqual(t, "errors under the cap", held.Status.Errors, 0)
		w.waitProblem(name, "host-resources")
		w.wantValues(spec.Outputs[0])

		noError(t, w.host.UncapMemory())
		w.drain(name)
		wantEqual(t, "errors", w.waitState(name, "running").Status.Errors, 0)
		w.wantValues(spec.Outputs[0], values...)
	})
}

func TestMemoryRefusedToAStartingGuestIsNotItsFault(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.pipe("t", "puppet", 1)
	spec.Limits.MemoryMiB = 2048
	w.deploy("t", spec)
	noError(t, w.host.CapMemory(200))
	w.put("t", configured(spec, "INIT=leak 300"))
	wantEqual(t, "the problem", w.waitState("t", "failing").Status.Problems[0].Code, "host-resources")

	noError(t, w.host.UncapMemory())
	w.send(spec.Inputs[0], "a")
	w.drain("t")
	w.wantValues(spec.Outputs[0], "a")
}

func TestFailuresKindDoesNotDependOnItsWords(t *testing.T) {
	t.Parallel()
	eachPuppet(t, 1, func(t *testing.T, w *world, spec harness.Spec) {
		spec = w.deadLettering(spec)
		w.send(spec.Inputs[0], "!lookup fuel-prices diesel")
		w.put(spec.Module, spec)
		w.drain(spec.Module)
		cause := w.deadLetters(spec.Module, 1)[0].Error
		wantEqual(t, "the kind", cause.Kind, "trap")
		wantContains(t, "the message", cause.Message, "fuel-prices")
	})
}

func TestGuestsShareAMemoryBudget(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t)
	w.startHost("--guest-memory-mib", "300")
	specs := map[string]harness.Spec{}
	for _, name := range []string{"first", "second"} {
		spec := w.pipe(name, "puppet", 1)
		spec.OnError, spec.Limits.MemoryMiB = "skip", 256
		w.deploy(name, spec)
		specs[name] = spec
	}
	w.send(specs["first"].Inputs[0], "!leak 200")
	w.drain("first")
	w.send(specs["second"].Inputs[0], "!leak 200; emit value=kept")
	wantContains(t, "the problem", w.waitProblem("second", "host-resources").Message, "--guest-memory-mib")
	noError(t, w.host.API.Delete("first"))
	w.drain("second")
	w.wantValues(specs["second"].Outputs[0], "kept")
}
