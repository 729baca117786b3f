package blackbox

import (
	"fmt"
	"slices"
	"testing"

	"ichido/tests/harness"
)

// waitLetters waits until a transform's letters are these, oldest first, each as "VALUE STATE".
func (w *world) waitLetters(name string, want ...string) {
	w.t.Helper()
	waitUntil(w.t, fmt.Sprintf("the letters %q", want), func() error {
		var got []string
		for _, letter := range slices.Backward(w.deadLetters(name, 100)) {
			if letter.State == "" {
				return harness.GiveUp(fmt.Errorf("%+v has no state", letter))
			}
			got = append(got, fmt.Sprintf("%s %s", letter.Record.Value, letter.State))
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("they are %q", got)
		}
		return nil
	})
}

// lettersFor starts a transform "t" that has read the values, and dead-lettered those with "bad".
func lettersFor(t *testing.T, values ...string) (*world, harness.Spec) {
	t.Helper()
	w := newWorld(t)
	spec := configured(w.deadLettering(w.pipe("t", "puppet", 1)), "FAIL_ON=bad")
	w.send(spec.Inputs[0], values...)
	w.put("t", spec)
	w.drain("t")
	return w, spec
}

// fixed is a revision that fails only on the given text, and marks its outputs.
func fixed(spec harness.Spec, failOn string) harness.Spec {
	return configured(spec, "FAIL_ON="+failOn, "PREFIX=fixed ")
}

func (w *world) wantAfterRedrive(spec harness.Spec, want ...string) {
	w.t.Helper()
	noError(w.t, w.host.API.Redrive("t"))
	wantList(w.t, "the outputs", w.waitRedriven("t", spec, len(want)), want)
}

func TestLetterShowsHowFarItsRedriveHasCome(t *testing.T) {
	t.Parallel()
	w, spec := lettersFor(t, "bad once", "bad twice")
	w.waitLetters("t", "bad once new", "bad twice new")
	headers := w.read(spec.DeadLetterTopic)[0].Headers
	wantEqual(t, "the last header", headers[len(headers)-1].Key, "ichido.error.origin")

	w.deploy("t", fixed(spec, "twice"))
	w.pause("t")
	noError(t, w.host.API.Redrive("t"))
	w.waitLetters("t", "bad once waiting", "bad twice waiting")
	w.resumeAndDrain("t")
	w.waitLetters("t", "bad once done", "bad twice failed-again", "bad twice new")
	wantContains(t, "dead-letters", w.cli("dead-letters", "t"), "done", "failed-again")
}

func TestReplayAndRedriveDeliverARecordOnce(t *testing.T) {
	t.Parallel()
	values := numbered("record", 100)
	var before, replayed, letters []string
	for i := range values {
		if i%10 == 9 {
			values[i] += "bad"
			letters = append(letters, values[i]+" superseded")
		} else {
			before = append(before, values[i])
		}
		replayed = append(replayed, "fixed "+values[i])
	}
	w, spec := lettersFor(t, values...)
	w.deploy("t", fixed(spec, "nothing"))
	w.pauseAndReset("t", harness.Reset{To: "earliest"})
	w.drain("t")
	w.wantAfterRedrive(spec, slices.Concat(before, replayed)...)
	w.waitLetters("t", letters...)
	wantContains(t, "dead-letters", w.cli("dead-letters", "t"), "superseded")

	t.Log("a host that saw none of it agrees")
	w.stopHost(w.host)
	w.host = w.startHost()
	w.waitState("t", "running")
	w.wantAfterRedrive(spec, slices.Concat(before, replayed)...)
	w.waitLetters("t", letters...)
}

func TestRedriveThatWaitsBesideAReplayDeliversNothingTwice(t *testing.T) {
	t.Parallel()
	reset := func(api *harness.API) error { return api.Reset("t", harness.Reset{To: "earliest"}) }
	redrive := func(api *harness.API) error { return api.Redrive("t") }
	for name, steps := range map[string][]func(*harness.API) error{"redrive first": {redrive, reset}, "reset first": {reset, redrive}} {
		t.Run(name, func(t *testing.T) {
			w, spec := lettersFor(t, "bad", "good")
			w.deploy("t", fixed(spec, "nothing"))
			w.pause("t")
			for _, step := range steps {
				noError(t, step(w.host.API))
			}
			w.resumeAndDrain("t")
			wantList(t, "the outputs", w.waitRedriven("t", spec, 3), []string{"good", "fixed bad", "fixed good"})
			w.waitLetters("t", "bad superseded")
		})
	}
}

func TestResetThatReplaysNothingSupersedesNothing(t *testing.T) {
	t.Parallel()
	w, spec := lettersFor(t, "bad", "good")
	w.deploy("t", fixed(spec, "nothing"))
	w.pause("t")
	w.cli("reset", "t", "--to", "earliest")
	w.waitOffsets("t", 0)
	w.cli("reset", "t", "--to", "latest")
	w.waitOffsets("t", 2)
	w.resumeAndDrain("t")
	w.waitLetters("t", "bad new")
	w.wantAfterRedrive(spec, "good", "fixed bad")
	w.waitLetters("t", "bad done")
}

func TestPartialResetSupersedesOnlyWhatItReplays(t *testing.T) {
	t.Parallel()
	w, spec := lettersFor(t, "bad before", "bad at", "bad after")
	w.deploy("t", fixed(spec, "nothing"))
	w.pauseAndReset("t", harness.Reset{Offsets: []harness.Offset{{Topic: spec.Inputs[0], Offset: 1}}})
	w.drain("t")
	w.wantAfterRedrive(spec, "fixed bad at", "fixed bad after", "fixed bad before")
	w.waitLetters("t", "bad before done", "bad at superseded", "bad after superseded")
}

func TestRecordThatFailsAgainInAReplayHasOneLiveLetter(t *testing.T) {
	t.Parallel()
	w, spec := lettersFor(t, "bad")
	for letters := 2; letters <= 3; letters++ {
		w.pauseAndReset("t", harness.Reset{To: "earliest"})
		w.waitRecords(spec.DeadLetterTopic, letters)
	}
	w.deploy("t", fixed(spec, "nothing"))
	w.wantAfterRedrive(spec, "fixed bad")
	w.waitLetters("t", "bad superseded", "bad superseded", "bad done")
}
