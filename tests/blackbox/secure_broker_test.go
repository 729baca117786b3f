package blackbox

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"ichido/tests/harness"
)

const kafkaPassword = "pass=word #4e71"

// secureBroker is one broker with the standard authorizer and a listener for each way of
// connecting. The tests themselves use its plain listener, as the anonymous super user.
type secureBroker struct {
	plain     string
	addrs     map[string]string // by listener
	authority *certificate
}

func startSecureBroker(t *testing.T) *secureBroker {
	t.Helper()
	s := &secureBroker{addrs: map[string]string{}, authority: newAuthority(t)}
	protocols, listeners := "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT", ""
	for name, protocol := range map[string]string{"TLS": "SSL", "MUTUAL": "SSL", "PASSWORD": "SASL_SSL"} {
		port, err := harness.FreePort()
		noError(t, err)
		s.addrs[name] = harness.Loopback(port)
		protocols += fmt.Sprintf(",%s:%s", name, protocol)
		listeners += fmt.Sprintf(",%s://%s", name, s.addrs[name])
	}
	s.addrs["MISNAMED"] = strings.Replace(s.addrs["TLS"], "127.0.0.1", "localhost", 1)
	const scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
	kafka := ownKafka(t, harness.KafkaOptions{
		Settings: map[string]string{
			"listener.security.protocol.map":       protocols,
			"inter.broker.listener.name":           "PLAINTEXT",
			"authorizer.class.name":                "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
			"super.users":                          "User:ANONYMOUS",
			"ssl.keystore.type":                    "PEM",
			"ssl.keystore.location":                s.authority.issue(t, "broker").bothFile,
			"ssl.truststore.type":                  "PEM",
			"ssl.truststore.location":              s.authority.certFile,
			"ssl.principal.mapping.rules":          "RULE:^CN=(.*)$/$1/",
			"listener.name.mutual.ssl.client.auth": "required",
			"sasl.enabled.mechanisms":              "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
			"listener.name.password.plain.sasl.jaas.config": fmt.Sprintf(
				"org.apache.kafka.common.security.plain.PlainLoginModule required user_plain=%q;", kafkaPassword),
			"listener.name.password.scram-sha-256.sasl.jaas.config": scram,
			"listener.name.password.scram-sha-512.sasl.jaas.config": scram,
		},
		PerNode: func(b *harness.Broker) map[string]string {
			advertised := "PLAINTEXT://" + b.Addr + listeners
			return map[string]string{
				"advertised.listeners": advertised,
				"listeners":            advertised + ",CONTROLLER://" + harness.Loopback(b.ControllerPort),
			}
		},
	})
	noError(t, kafka.Start())
	noError(t, kafka.WaitReady())
	s.plain = kafka.Bootstrap()
	return s
}

// kafkaLogin is one way for a host to reach the secure broker.
type kafkaLogin struct{ user, listener, config string }

func (s *secureBroker) tlsLogin() kafkaLogin {
	return kafkaLogin{"ANONYMOUS", "TLS", "security.protocol=SSL\nssl.ca.location=" + s.authority.certFile + "\n"}
}

func (s *secureBroker) certificateLogin(client *certificate) kafkaLogin {
	config := fmt.Sprintf("ssl.certificate.location=%s\nssl.key.location=%s\n", client.certFile, client.keyFile)
	return kafkaLogin{client.parsed.Subject.CommonName, "MUTUAL", s.tlsLogin().config + config}
}

// inlineLogin has all its PEM in the settings themselves.
func (s *secureBroker) inlineLogin(t *testing.T, user string) kafkaLogin {
	client, config := s.authority.issue(t, user), "security.protocol=SSL\n"
	for name, file := range map[string]string{"ca": s.authority.certFile, "certificate": client.certFile, "key": client.keyFile} {
		text, err := os.ReadFile(file)
		noError(t, err)
		config += fmt.Sprintf("ssl.%s.pem=%s\n", name, strings.ReplaceAll(string(text), "\n", `\n`))
	}
	return kafkaLogin{user, "MUTUAL", config}
}

// lockedKeyLogin has its key behind a password, in a file that this command of OpenSSL's makes.
func (s *secureBroker) lockedKeyLogin(t *testing.T, user, setting, command string) kafkaLogin {
	client, locked := s.authority.issue(t, user), tempFile(t, "locked", "")
	how := map[string]string{"pkey": "-aes256", "pkcs12": "-export"}[command]
	mustSucceed(t, harness.Command{Path: "openssl", Args: []string{
		command, how, "-in", client.bothFile, "-out", locked, "-passout", "pass:" + kafkaPassword,
	}})
	config := fmt.Sprintf("%s.location=%s\n%[1]s.password=%[3]s\n", setting, locked, kafkaPassword)
	if command == "pkey" {
		config += "ssl.certificate.location=" + client.certFile
	}
	return kafkaLogin{user, "MUTUAL", s.tlsLogin().config + config}
}

func (s *secureBroker) passwordLogin(mechanism, user, password string) kafkaLogin {
	return kafkaLogin{user, "PASSWORD", fmt.Sprintf(
		"# A comment, and a blank line.\n\nsecurity.protocol=SASL_SSL\nssl.ca.location=%s\nsasl.mechanism=%s\nsasl.username=%s\nsasl.password=%s\n",
		s.authority.certFile, mechanism, user, password)}
}

// scramLogin creates a user.
func (s *secureBroker) scramLogin(w *world, mechanism kadm.ScramMechanism, user string) kafkaLogin {
	w.t.Helper()
	altered, err := w.kafka.Admin.AlterUserSCRAMs(w.t.Context(), nil,
		[]kadm.UpsertSCRAM{{User: user, Mechanism: mechanism, Iterations: 4096, Password: kafkaPassword}})
	noError(w.t, err)
	noError(w.t, altered.Error())
	return s.passwordLogin(mechanism.String(), user, kafkaPassword)
}

// startHost starts a host that may never become ready.
func (s *secureBroker) startHost(w *world, login kafkaLogin) *harness.Host {
	w.t.Helper()
	host := w.newHost(harness.HostOptions{
		Brokers: s.addrs[login.listener],
		Flags:   []string{"--kafka-config", tempFile(w.t, "kafka.properties", login.config), "--log-level", "debug"},
	})
	noError(w.t, host.Start())
	noError(w.t, host.WaitHealthy())
	return host
}

// kafkaGrant allows one operation on the resources that play one part, such as "Inputs".
type kafkaGrant struct {
	part      string
	resource  kmsg.ACLResourceType
	operation kmsg.ACLOperation
}

// documentedGrants reads the table of ACLs in the manual, so that the two cannot drift apart.
func documentedGrants(t *testing.T) (grants []kafkaGrant) {
	t.Helper()
	page, err := os.ReadFile("../../docs/security.md")
	noError(t, err)
	_, section, _ := strings.Cut(string(page), "| For | Resource | Operations |\n|---|---|---|\n")
	table, _, _ := strings.Cut(section, "\n\n")
	for row := range strings.Lines(table) {
		cells := strings.Split(strings.Trim(row, "| \n"), " | ")
		resource, err := kmsg.ParseACLResourceType(cells[1])
		noError(t, err)
		for name := range strings.SplitSeq(cells[2], ", ") {
			operation, err := kmsg.ParseACLOperation(name)
			noError(t, err)
			grants = append(grants, kafkaGrant{cells[0], resource, operation})
		}
	}
	wantEqual(t, "the manual has the table", len(grants) > 0, true)
	return grants
}

// resourcesFor names the resources of this test that play a part of the manual's table.
func (w *world) resourcesFor(part string) []string {
	w.t.Helper()
	names, known := map[string][]string{
		"The prefix `ichido.CLUSTER.`":      {w.internal("")},
		"Inputs":                            {w.name("in")},
		"Inputs, with `create_topics`":      {w.name("in")},
		"Tables":                            {w.name("table")},
		"Outputs":                           {w.name("out")},
		"The dead-letter topic":             {w.name("letters")},
		"Topics that `create_topics` makes": {w.name("out"), w.name("letters")},
		"The group that `start` names":      {w.name("predecessor")},
	}[part]
	if !known {
		w.t.Fatalf("the manual grants something to %q, which the test does not know", part)
	}
	return names
}

func (w *world) grant(user string, grants ...kafkaGrant) {
	w.t.Helper()
	request := kmsg.NewPtrCreateACLsRequest()
	for _, grant := range grants {
		for _, name := range w.resourcesFor(grant.part) {
			pattern := kmsg.ACLResourcePatternTypeLiteral
			if name == w.internal("") {
				pattern = kmsg.ACLResourcePatternTypePrefixed
			}
			request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
				ResourceType: grant.resource, ResourceName: name, ResourcePatternType: pattern,
				Principal: "User:" + user, Host: "*", Operation: grant.operation, PermissionType: kmsg.ACLPermissionTypeAllow,
			})
		}
	}
	response, err := request.RequestWith(w.t.Context(), w.kafka.Raw)
	noError(w.t, err)
	for _, result := range response.Results {
		wantEqual(w.t, "the error code of a new ACL", result.ErrorCode, 0)
	}
}
