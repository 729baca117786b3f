package harness

import "testing"

func TestOnlyLaterReleasesNeedTheBrokerFix(t *testing.T) {
	for version, want := range map[string]bool{"": false, "3.9.1": false, "4.2.2": false, "4.3.0": true, "4.10.1": true, "5.0.0": true} {
		if got := needsBrokerFix(version); got != want {
			t.Errorf("%q: got %t, want %t", version, got, want)
		}
	}
}
