package blackbox

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"ichido/tests/harness"
)

const (
	clientSecret = "client-8be2d4a917"
	tokenLife    = 10 * time.Second
)

// managedBroker is like a rented one: it has a topic policy, and a listener that takes only short-lived tokens.
type managedBroker struct{ plain, tokens string }

// cacheWithPolicy returns a cache in which Kafka has one more jar.
func cacheWithPolicy(t *testing.T) string {
	t.Helper()
	_, err := sharedBrokers()
	noError(t, err)
	from, folder := kafkaJars(t)
	to, classes := t.TempDir(), t.TempDir()
	jars, err := filepath.Glob(filepath.Join(from, folder, "*.jar"))
	noError(t, err)
	wantEqual(t, "Kafka's jars are in the cache", len(jars) > 0, true)
	libs := filepath.Join(to, folder)
	noError(t, os.MkdirAll(libs, 0o755))
	for _, jar := range jars {
		noError(t, os.Symlink(jar, filepath.Join(libs, filepath.Base(jar))))
	}
	mustSucceed(t, harness.Command{Path: "javac", Args: []string{"-proc:none", "-cp", libs + "/*", "-d", classes, "../stock/TopicPolicy.java"}})
	mustSucceed(t, harness.Command{Path: "jar", Args: []string{"cf", filepath.Join(libs, "policy.jar"), "-C", classes, "."}})
	return to
}

func startManagedBroker(t *testing.T) managedBroker {
	t.Helper()
	port, err := harness.FreePort()
	noError(t, err)
	kafka := ownKafka(t, harness.KafkaOptions{
		Settings: map[string]string{
			"create.topic.policy.class.name":                    "TopicPolicy",
			"listener.security.protocol.map":                    "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,TOKENS:SASL_PLAINTEXT",
			"inter.broker.listener.name":                        "PLAINTEXT",
			"sasl.enabled.mechanisms":                           "OAUTHBEARER",
			"connections.max.reauth.ms":                         fmt.Sprint(tokenLife.Milliseconds()),
			"listener.name.tokens.oauthbearer.sasl.jaas.config": `org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="kafka";`,
		},
		PerNode: func(b *harness.Broker) map[string]string {
			advertised := fmt.Sprintf("PLAINTEXT://%s,TOKENS://%s", b.Addr, harness.Loopback(port))
			return map[string]string{
				"advertised.listeners": advertised,
				"listeners":            advertised + ",CONTROLLER://" + harness.Loopback(b.ControllerPort),
			}
		},
	})
	kafka.Brokers[0].Env = append(kafka.Brokers[0].Env, "ICHIDO_CACHE_DIR="+cacheWithPolicy(t))
	noError(t, kafka.Start())
	noError(t, kafka.WaitReady())
	return managedBroker{kafka.Bootstrap(), harness.Loopback(port)}
}

// unsignedToken is what the broker's validator for tests accepts.
func unsignedToken(scope string) string {
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"sub": "ichido", "scope": %q, "exp": %.3f}`, scope, float64(time.Now().Add(tokenLife).UnixMilli())/1000)
	return encode([]byte(`{"alg": "none"}`)) + "." + encode(claims) + "."
}

type tokenServer struct {
	config  string
	issued  atomic.Int32
	refuses atomic.Bool
}

func startTokenServer(t *testing.T) *tokenServer {
	s := &tokenServer{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, secret, _ := r.BasicAuth()
		if s.refuses.Load() || id != "ichido" || secret != clientSecret || r.FormValue("grant_type") != "client_credentials" {
			http.Error(w, fmt.Sprintf(`{"error": "invalid_client", "error_description": %q}`, secret), 401)
			return
		}
		s.issued.Add(1)
		_ = json.NewEncoder(w).Encode(fields{"access_token": unsignedToken(r.FormValue("scope")), "token_type": "Bearer"})
	}))
	t.Cleanup(server.Close)
	s.config = fmt.Sprintf(`security.protocol=SASL_PLAINTEXT
sasl.mechanism=OAUTHBEARER
sasl.oauthbearer.method=oidc
sasl.oauthbearer.client.id=ichido
sasl.oauthbearer.client.secret=%s
sasl.oauthbearer.token.endpoint.url=%s/token
sasl.oauthbearer.scope=kafka
sasl.oauthbearer.extensions=logicalCluster=one,identityPoolId=two
`, clientSecret, server.URL)
	return s
}

// signingIn starts a host that may never become ready.
func (w *world) signingIn(brokers, config string, env ...string) {
	w.t.Helper()
	flags := []string{"--kafka-config", tempFile(w.t, "kafka.properties", config), "--log-level", "debug"}
	noError(w.t, w.newHost(harness.HostOptions{Brokers: brokers, Flags: flags, Env: env}).Start())
	noError(w.t, w.host.WaitHealthy())
}
