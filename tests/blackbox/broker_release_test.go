package blackbox

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"ichido/tests/harness"
	"ichido/tests/proxy"
)

// startRelease starts brokers of one release, which it fetches first.
func startRelease(t *testing.T, kafka *harness.Kafka, version string) {
	t.Helper()
	mustSucceed(t, harness.Command{Args: []string{"kafka", "--fetch", "--kafka-version", version}})
	noError(t, kafka.Start())
	noError(t, kafka.WaitReady())
}

func (w *world) wantACopierToWork() {
	w.t.Helper()
	spec := w.pipe("t", "identity", 1)
	w.send(spec.Inputs[0], "a")
	w.put("t", spec)
	w.drain("t")
	w.wantValues(spec.Outputs[0], "a")
}

func TestBrokersThatMayBreakTransactionsAreRefused(t *testing.T) {
	t.Parallel()
	const version = "4.3.0"
	kafka := ownKafka(t, harness.KafkaOptions{Version: version, Settings: map[string]string{
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "allow.everyone.if.no.acl.found": "true",
	}})
	startRelease(t, kafka, version)
	w := worldOn(t, kafka.Bootstrap())

	t.Log("the host may not ask about the cluster, or read a broker's settings")
	for _, acls := range []*kadm.ACLBuilder{
		kadm.NewACLs().Clusters().Allow("User:*").Operations(kadm.OpAll),
		kadm.NewACLs().Clusters().Deny("User:*").Operations(kadm.OpDescribe, kadm.OpDescribeConfigs),
	} {
		_, err := w.kafka.Admin.CreateACLs(t.Context(), acls.ResourcePatternType(kadm.ACLPatternLiteral))
		noError(t, err)
	}
	waitUntil(t, "the ACLs to hold", func() error {
		configs, err := w.kafka.Admin.DescribeBrokerConfigs(t.Context(), 1)
		return harness.Unless(err != nil || configs[0].Err != nil)
	})
	w.wantStartRefused(w.newHost(harness.HostOptions{NoBrokerFix: true}), "KAFKA-20734", "--broker-fix")

	w.host = w.newHost(harness.HostOptions{NoBrokerFix: true, Flags: []string{"--broker-fix", "KAFKA-20734"}})
	noError(t, w.host.Restart())
	w.wantACopierToWork()
}

func TestBrokersWithoutTopicIDsAreRefused(t *testing.T) {
	t.Parallel()
	const version = "4.2.2"
	between := proxy.New()
	t.Cleanup(between.Close)
	kafka, proxied, err := between.NewKafka(harness.KafkaOptions{Dir: t.TempDir(), Version: version})
	noError(t, err)
	killAtEnd(t, kafka.Brokers[0].Process)
	startRelease(t, kafka, version)
	options := harness.HostOptions{Brokers: proxied, NoBrokerFix: true}

	for name, pretend := range map[string]func(kmsg.Response) bool{"zero ids": zeroTopicIDs, "a protocol without ids": speakKafka27} {
		t.Run(name, func(t *testing.T) {
			defer between.AlterReplies(pretend)()
			w := worldOn(t, kafka.Bootstrap())
			w.wantStartRefused(w.newHost(options), "topic ids")
		})
	}

	t.Log("as it is, this release needs no flag")
	w := worldOn(t, kafka.Bootstrap())
	noError(t, w.newHost(options).Restart())
	w.wantACopierToWork()
}

func zeroTopicIDs(reply kmsg.Response) bool {
	metadata, is := reply.(*kmsg.MetadataResponse)
	if is {
		for i := range metadata.Topics {
			metadata.Topics[i].TopicID = [16]byte{}
		}
	}
	return is
}

// speakKafka27 offers the last versions of the requests that had no topic ids.
func speakKafka27(reply kmsg.Response) bool {
	versions, is := reply.(*kmsg.ApiVersionsResponse)
	if is {
		for i, api := range versions.ApiKeys {
			if last, capped := map[kmsg.Key]int16{kmsg.Metadata: 9, kmsg.Fetch: 12, kmsg.Produce: 8}[kmsg.Key(api.ApiKey)]; capped {
				versions.ApiKeys[i].MaxVersion = last
			}
		}
	}
	return is
}
