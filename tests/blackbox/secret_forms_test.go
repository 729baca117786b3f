package blackbox

import (
	"strings"
	"testing"

	"ichido/tests/harness"
)

// The records carry what the guest says, so only what Ichido writes about them is searched.
func TestSecretIsHiddenInEveryFormThatAGuestMaySayIt(t *testing.T) {
	t.Parallel()
	const head, tail = "q7head", "z9tail"
	medium, long := head+incompressible(1000), head+strings.ToLower(incompressible(20_000))
	w := emptyWorld(t)
	noError(t, w.newHost(harness.HostOptions{Env: []string{
		"ICHIDO_SECRET_ODD=" + head + `"\ö😀/<` + tail, "ICHIDO_SECRET_MEDIUM=" + medium, "ICHIDO_SECRET_LONG=" + long,
	}}).Restart())
	spec := w.deadLettering(w.pipe("t", "puppet", 1))
	spec.Secrets = map[string]harness.Secret{}
	for _, name := range []string{"ODD", "MEDIUM", "LONG"} {
		spec.Secrets[name] = harness.Secret{Env: "ICHIDO_SECRET_" + name}
	}

	for name, said := range map[string]string{
		"escaped":           head + `\"\\ö😀/<` + tail,
		"escaped-twice":     head + `\\\"\\\\ö😀/<` + tail,
		"ascii-only":        head + `\"\\\u00f6\ud83d\ude00\/\u003c` + tail,
		"ascii-only-twice":  head + `\\\"\\\\\\u00f6\\ud83d\\ude00/<` + tail,
		"upper-case-digits": head + `\u0022\u005C\u00F6\uD83D\uDE00/\u003C` + tail,
		"long":              long,
		// Hiding shortens the line, which brings a secret that was cut in two into sight.
		"long-line": strings.Repeat(medium, 200),
	} {
		t.Run(name, func(t *testing.T) {
			w := w.in(t)
			spec := spec
			spec.Inputs = []string{w.topic(name, 1)}
			w.send(spec.Inputs[0], "!log info logged="+said, "!print printed="+said, "!fail failed="+said, "!panic panicked="+said, "!log info the end")
			w.put(name, spec)
			w.drain(name)
			w.waitLogged(name, "the end")
			shown := w.cli("logs", name)
			wantContains(t, "the log", shown, "logged=[secret]", "printed=[secret]")
			wantAbsent(t, "the log", shown, head, tail)
			letters := w.deadLetters(name, 5)
			wantEqual(t, "letters", len(letters), 2)
			for _, letter := range letters {
				wantContains(t, "a letter's message", letter.Error.Message, "ed=[secret]")
				wantAbsent(t, "a letter's message", letter.Error.Message, head, tail)
			}
			noError(t, w.host.API.Delete(name))
		})
	}
	wantAbsent(t, "the host's log", w.host.Log(), head, tail)
}
