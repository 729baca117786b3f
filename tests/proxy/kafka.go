package proxy

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"ichido/tests/harness"
)

// NewKafka prepares brokers with a second listener, behind the proxy. It returns them, not yet
// started, and the value of --brokers for that listener.
func (p *Proxy) NewKafka(options harness.KafkaOptions) (*harness.Kafka, string, error) {
	var fronts []string
	var listenErr error
	own := options.PerNode
	options.PerNode = func(b *harness.Broker) map[string]string {
		port, portErr := harness.FreePort()
		front, proxyErr := p.Forward(harness.Loopback(port))
		listenErr = errors.Join(listenErr, portErr, proxyErr)
		fronts = append(fronts, front)
		settings := map[string]string{
			"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,PROXIED:PLAINTEXT,CONTROLLER:PLAINTEXT",
			"listeners": fmt.Sprintf("PLAINTEXT://%s,PROXIED://%s,CONTROLLER://%s",
				b.Addr, harness.Loopback(port), harness.Loopback(b.ControllerPort)),
			"advertised.listeners": fmt.Sprintf("PLAINTEXT://%s,PROXIED://%s", b.Addr, front),
		}
		if own != nil {
			maps.Copy(settings, own(b))
		}
		return settings
	}
	kafka, err := harness.NewKafka(options)
	return kafka, strings.Join(fronts, ","), errors.Join(err, listenErr)
}
