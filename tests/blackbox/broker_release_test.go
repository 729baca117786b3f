package blackbox

import (
	"strings"
	"testing"

	"ichido/tests/harness"
)

func TestHostWarnsOfBrokersThatMayBreakTransactions(t *testing.T) {
	t.Parallel()
	for version, suspect := range map[string]bool{"4.2.2": false, "4.3.0": true} {
		t.Run(version, func(t *testing.T) {
			mustSucceed(t, harness.Command{Args: []string{"kafka", "--fetch", "--kafka-version", version}})
			kafka := ownKafka(t, harness.KafkaOptions{Version: version})
			noError(t, kafka.Start())
			host := worldOn(t, kafka.Bootstrap()).startHost("--log-level", "debug")
			waitUntil(t, "the check", func() error {
				return harness.Unless(strings.Contains(host.Log(), "checked the brokers' release"))
			})
			wantEqual(t, "it warns", strings.Contains(host.Log(), "KAFKA-20734"), suspect)
		})
	}
}
