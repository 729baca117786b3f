package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"time"

	"ichido/tests/harness"
)

// A link is a way to the broker, named as its listener.
type link string

const (
	direct  link = ""
	overTLS link = "TLS"
	distant link = "DISTANT"

	roundTrip = 20 * time.Millisecond
)

// links are the broker's further listeners.
type links struct {
	// listening is where the broker is, and advertised where its clients go.
	listening, advertised map[link]string
	certificate           string
	relay                 net.Listener
}

func openLinks(dir string) (*links, error) {
	l := &links{listening: map[link]string{}, certificate: filepath.Join(dir, "broker.pem")}
	for _, name := range []link{overTLS, distant} {
		port, err := harness.FreePort()
		if err != nil {
			return nil, err
		}
		l.listening[name] = harness.Loopback(port)
	}
	err := exec.Command("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=broker",
		"-addext", "subjectAltName=IP:127.0.0.1", "-keyout", l.certificate, "-out", l.certificate).Run()
	if err == nil {
		l.relay, err = net.Listen("tcp", harness.Loopback(0))
	}
	if err != nil {
		return nil, err
	}
	l.advertised = map[link]string{overTLS: l.listening[overTLS], distant: l.relay.Addr().String()}
	go l.serveRelay()
	return l, nil
}

func (l *links) settings(b *harness.Broker) map[string]string {
	list := func(addresses map[link]string) string {
		return fmt.Sprintf("PLAINTEXT://%s,TLS://%s,DISTANT://%s", b.Addr, addresses[overTLS], addresses[distant])
	}
	return map[string]string{
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,TLS:SSL,DISTANT:PLAINTEXT",
		"listeners":                      list(l.listening) + ",CONTROLLER://" + harness.Loopback(b.ControllerPort),
		"advertised.listeners":           list(l.advertised),
		"ssl.keystore.type":              "PEM",
		"ssl.keystore.location":          l.certificate,
	}
}

func (l *links) serveRelay() {
	for {
		client, err := l.relay.Accept()
		if err != nil {
			return
		}
		broker, err := net.Dial("tcp", l.listening[distant])
		if err != nil {
			client.Close()
			continue
		}
		go copyLate(broker, client)
		go copyLate(client, broker)
	}
}

// copyLate delays bytes by half a round trip, and does not limit their rate.
func copyLate(to io.WriteCloser, from io.Reader) {
	type piece struct {
		bytes []byte
		due   time.Time
	}
	pieces := make(chan piece, 1024)
	go func() {
		defer to.Close()
		for p := range pieces {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.bytes) // the other direction sees the end
		}
	}()
	defer close(pieces)
	for buffer := make([]byte, 256<<10); ; {
		count, err := from.Read(buffer)
		pieces <- piece{append([]byte(nil), buffer[:count]...), time.Now().Add(roundTrip / 2)}
		if err != nil {
			return
		}
	}
}

// overLink is the JSON workload, with this build and the last release.
func (b *bench) overLink(name string, l link) []trial {
	return trials(name, func(ctx context.Context, c contender) (measurement, error) {
		b.link = l
		defer func() { b.link = direct }()
		return b.checked(ctx, c, mask, b.usualInput(), b.steadyState)
	}, ichido, released)
}
