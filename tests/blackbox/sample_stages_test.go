package blackbox

import "ichido/tests/harness"

// sampleSpec uploads a sample, and creates an output of several partitions. A record that fails halts it.
func (w *world) sampleSpec(name, sample, input string, settings ...string) harness.Spec {
	w.t.Helper()
	w.upload(sample)
	// So that the later cases share the machine with fewer.
	w.t.Cleanup(func() { _ = w.host.API.ForceDelete(name) })
	return configured(harness.Spec{Module: sample, Inputs: []string{input}, Outputs: []string{w.topic(name+"-out", 3)}}, settings...)
}

func (w *world) statefulSpec(name, sample, input string, settings ...string) harness.Spec {
	w.t.Helper()
	spec := w.sampleSpec(name, sample, input, settings...)
	spec.State = true
	return spec
}

// putStage deploys a spec without waiting, and returns the topic that the next stage reads.
func (w *world) putStage(name string, spec harness.Spec) string {
	w.t.Helper()
	w.put(name, spec)
	return spec.Outputs[0]
}
