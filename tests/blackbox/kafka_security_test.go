package blackbox

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"ichido/tests/harness"
)

func TestKafkaSettingsThatBreakTheGuaranteeAreRefused(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t)
	for _, setting := range []string{
		"acks=1", "request.required.acks=1", "topic.acks=0", "enable.idempotence=false", "retries=0",
		"isolation.level=read_uncommitted", "enable.auto.commit=true", "auto.offset.reset=latest",
		"transactional.id=mine", "transaction.timeout.ms=900000", "group.id=mine", "group.instance.id=mine",
		"group.protocol=consumer", "partition.assignment.strategy=roundrobin", "allow.auto.create.topics=true",
		"fetch.error.backoff.ms=0", "check.crcs=false", "api.version.fallback.ms=1", "log.queue=true",
		"test.mock.num.brokers=1", "no.such.setting=1", "ssl.truststore.location=x",
	} {
		name, _, _ := strings.Cut(setting, "=")
		w.wantStartRefused(w.newHost(harness.HostOptions{Flags: []string{"-X", setting}}), name)
		w.wantStartRefused(w.newHost(harness.HostOptions{Flags: []string{"--kafka-config", tempFile(t, "kafka.properties", setting)}}), name)
	}

	t.Log("a broken line is named by its number, since it may hold a password")
	host := w.newHost(harness.HostOptions{Flags: []string{"--kafka-config", tempFile(t, "kafka.properties", "client.id=x\nsasl.password hunter2\n")}})
	w.wantStartRefused(host, "line 2")
	wantAbsent(t, "the message", host.Log(), "hunter2")
}

// waitUnready waits until /readyz gives this code, with a detail that matches the pattern.
func (w *world) waitUnready(code, pattern string) {
	w.t.Helper()
	var problem *harness.Problem
	waitUntil(w.t, "/readyz to say "+code, func() error {
		if problem = w.request("GET", "/readyz", nil).Problem(); problem == nil || problem.Code != code {
			return fmt.Errorf("it says %v", problem)
		}
		return nil
	})
	wantMatch(w.t, "the reason", problem.Detail, pattern)
}

// retryWrite repeats a write while Kafka is unavailable, and for no other refusal. A cold broker
// that is busy with the TLS handshakes of starting hosts can be slower than their health check.
func (w *world) retryWrite(method, path string, body any) {
	w.t.Helper()
	waitUntil(w.t, method+" "+path, func() error {
		reply, err := w.host.API.Call(method, path, body, nil)
		if problem := reply.Problem(); problem != nil && problem.Code != "kafka-unavailable" {
			return harness.GiveUp(err)
		}
		return err
	})
}

func TestSecuredKafka(t *testing.T) {
	t.Parallel()
	broker := startSecureBroker(t)
	run := func(name string, test func(w *world)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(worldOn(t, broker.plain))
		})
	}

	run("every way in", func(w *world) {
		logins := []kafkaLogin{
			broker.tlsLogin(),
			broker.certificateLogin(broker.authority.issue(w.t, "mutual")),
			broker.lockedKeyLogin(w.t, "locked-key", "ssl.key", "pkey"),
			broker.inlineLogin(w.t, "inline"),
			broker.lockedKeyLogin(w.t, "keystore", "ssl.keystore", "pkcs12"),
			broker.passwordLogin("PLAIN", "plain", kafkaPassword),
			broker.scramLogin(w, kadm.ScramSha256, "scram-256"),
			broker.scramLogin(w, kadm.ScramSha512, "scram-512"),
		}
		spec := harness.Spec{Module: "identity", Inputs: []string{w.topic("in", 8)}, Outputs: []string{w.topic("out", 8)}}
		var hosts []*harness.Host
		for _, login := range logins {
			w.grant(login.user, documentedGrants(w.t)...)
			host := broker.startHost(w, login)
			noError(w.t, host.WaitReady())
			hosts = append(hosts, host)
		}
		w.retryWrite("POST", "/v1/modules/identity/versions", guestBytes(w.t, "identity"))
		w.retryWrite("PUT", "/v1/transforms/t", spec)
		w.waitOwners("t", len(hosts), len(hosts))
		for i := range 20 {
			w.produce(spec.Inputs[0], roundRobin(8)(i))
		}
		w.drain("t")
		w.wantCopy(spec.Inputs[0], spec.Outputs[0])
		for _, host := range hosts {
			wantAbsent(w.t, "a host's log", host.Log(), kafkaPassword)
		}
	})

	run("wrong credentials", func(w *world) {
		const wrong = "not-the-password"
		broker.scramLogin(w, kadm.ScramSha512, "forgetful")
		distrustful := broker.tlsLogin()
		distrustful.config = "security.protocol=SSL\nssl.ca.location=" + newAuthority(w.t).certFile
		for _, c := range []struct {
			login  kafkaLogin
			reason string
		}{
			{broker.passwordLogin("PLAIN", "plain", wrong), `(?i)authentication failed`},
			{broker.passwordLogin("SCRAM-SHA-512", "forgetful", wrong), `(?i)authentication failed`},
			{distrustful, `certificate`},
			{kafkaLogin{"a name that is not the certificate's", "MISNAMED", broker.tlsLogin().config}, `certificate`},
			{broker.certificateLogin(newAuthority(w.t).issue(w.t, "stranger")), `certificate`},
			{broker.scramLogin(w, kadm.ScramSha512, "no-rights"), `(?i)authoriz`},
		} {
			w.t.Log(c.login.user, "on", c.login.listener)
			w := w.via(broker.startHost(w, c.login))
			w.waitUnready("kafka-denied", c.reason)
			_, err := w.host.API.Upload("identity", guestBytes(w.t, "identity"))
			wantProblem(w.t, err, 503, "kafka-denied")
			w.stopHost(w.host)
			wantMatch(w.t, "the host's log", w.host.Log(), c.reason)
			wantAbsent(w.t, "the host's log", w.host.Log(), wrong, kafkaPassword)
		}
	})

	for _, missing := range []struct {
		grant kafkaGrant
		named string
	}{
		{kafkaGrant{"Inputs", kmsg.ACLResourceTypeTopic, kmsg.ACLOperationRead}, "-in"},
		{kafkaGrant{"Outputs", kmsg.ACLResourceTypeTopic, kmsg.ACLOperationWrite}, "-out"},
		{kafkaGrant{"The prefix `ichido.CLUSTER.`", kmsg.ACLResourceTypeGroup, kmsg.ACLOperationRead}, "(?i)group"},
		{kafkaGrant{"The prefix `ichido.CLUSTER.`", kmsg.ACLResourceTypeTransactionalId, kmsg.ACLOperationWrite}, "(?i)transaction"},
	} {
		run(fmt.Sprint("without ", missing.grant.operation, " on ", missing.grant.resource), func(w *world) {
			login := broker.scramLogin(w, kadm.ScramSha512, w.cluster)
			w.grant(login.user, slices.DeleteFunc(documentedGrants(w.t), func(g kafkaGrant) bool {
				return g == missing.grant || strings.Contains(g.part, "create_topics") // which this spec does not use
			})...)
			// Describe lets the deployment through, so that it is the worker that is refused.
			w.grant(login.user, kafkaGrant{missing.grant.part, missing.grant.resource, kmsg.ACLOperationDescribe})
			noError(w.t, broker.startHost(w, login).WaitReady())
			w.retryWrite("POST", "/v1/modules/identity/versions", guestBytes(w.t, "identity"))
			spec := harness.Spec{
				Module: "identity", Inputs: []string{w.topic("in", 1)}, Outputs: []string{w.topic("out", 1)},
				OnError: "dead-letter", DeadLetterTopic: w.topic("letters", 1),
			}
			w.retryWrite("PUT", "/v1/transforms/t", spec) // while the input is empty, or it would read the first record
			w.send(spec.Inputs[0], "a", "b")
			wantMatch(w.t, "the problem", w.waitProblem("t", "kafka-denied").Message, missing.named)

			w.grant(login.user, missing.grant)
			w.drain("t")
			w.waitState("t", "running")
			w.wantValues(spec.Outputs[0], "a", "b")
			w.wantValues(spec.DeadLetterTopic)
		})
	}

	run("a life cycle under the documented ACLs", func(w *world) {
		login := broker.scramLogin(w, kadm.ScramSha512, w.cluster)
		w.grant(login.user, documentedGrants(w.t)...)
		noError(w.t, broker.startHost(w, login).WaitReady())
		w.liveALifeCycle()
	})
}

// liveALifeCycle uses every feature that asks something of Kafka, on the topics of resourcesFor.
func (w *world) liveALifeCycle() {
	t := w.t
	in, table, out := w.topic("in", 1), w.topic("table", 1, "cleanup.policy=compact"), w.name("out")
	w.produce(table, keyed("rate", "7"))
	w.send(in, "done before", "!count n", "!lookup "+table+" rate; log info looked", "bad")
	var before kadm.Offsets
	before.AddOffset(in, 0, 1, -1)
	noError(t, w.kafka.Admin.CommitAllOffsets(t.Context(), w.name("predecessor"), before))
	w.retryWrite("POST", "/v1/modules/puppet/versions", guestBytes(t, "puppet"))
	spec := configured(harness.Spec{
		Module: "puppet", Inputs: []string{in}, Outputs: []string{out}, Tables: []string{table}, State: true, CreateTopics: true,
		OnError: "dead-letter", DeadLetterTopic: w.name("letters"), Start: fields{"group": w.name("predecessor")},
		Tasks: 2, // so that it is routed
	}, "FAIL_ON=bad")

	t.Log("a topic without an ACL is refused as that, not as missing")
	foreign := spec
	foreign.Inputs = []string{w.topic("foreign", 1)}
	_, err := w.host.API.Put("t", foreign)
	wantProblem(t, err, 503, "kafka-denied", foreign.Inputs[0])

	group := w.deploy("t", spec).Status.Group
	w.drain("t")
	w.waitLogged("t", "looked")
	w.waitTrimmed(w.routedTopicOf("t"))
	wantEqual(t, "letters", len(w.deadLetters("t", 5)), 1)
	wantEqual(t, "previewed records", len(w.preview("t", fields{"last": 2}).Results), 2)
	w.wantHandledBy("t", in, 0, 1, 1)
	id := w.startRollout("t", configured(spec, "FAIL_ON=nothing"), harness.Guard{Records: 1})
	waitUntil(t, "the shadow to run", func() error {
		w.send(in, "!drop")
		return harness.Unless(w.drain("t").Rollout.Tally.Records > 0)
	})
	w.cli("promote", "t")
	w.wantVerdict("t", id, "promoted")
	w.waitState("t", "running")
	w.cli("redrive", "t")
	wantList(t, "the outputs", w.waitRedriven("t", spec, 3), []string{"1", "7", "bad"})

	w.pauseAndReset("t", harness.Reset{Offsets: []harness.Offset{{Topic: in, Offset: 1}}, State: "clear"})
	w.drain("t")
	w.stopHost(w.host)
	noError(t, w.host.Wipe())
	noError(t, w.host.Restart())
	w.send(in, "!count n")
	w.drain("t")
	w.wantState("t", "key=n", "n=2")
	w.wantValues(out, "1", "7", "bad", "1", "7", "bad", "2")

	w.cli("delete", "t")
	w.cli("module", "delete", "puppet", "1")
	waitUntil(t, "the changelog and the group to go", func() error {
		left, err := w.kafka.Topics(group)
		noError(t, err)
		groups, err := w.kafka.Admin.ListGroups(t.Context())
		if _, listed := groups[group]; listed || len(left) > 0 {
			return fmt.Errorf("the group is listed: %t; topics: %v", listed, left)
		}
		return err
	})
	for line := range strings.Lines(w.host.Log()) {
		if !strings.Contains(line, foreign.Inputs[0]) {
			wantAbsent(t, "the host's log", strings.ToLower(line), "authorization failed")
		}
	}
}
