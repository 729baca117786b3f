package blackbox

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"
)

// certificate is a key pair with its PEM files.
type certificate struct {
	parsed                      *x509.Certificate
	key                         *ecdsa.PrivateKey
	certFile, keyFile, bothFile string
}

func newAuthority(t *testing.T) *certificate {
	t.Helper()
	return signCertificate(t, nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: "authority " + rand.Text()},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
}

// issue makes a certificate for a client of that name, or for a server on 127.0.0.1.
func (authority *certificate) issue(t *testing.T, name string) *certificate {
	t.Helper()
	return signCertificate(t, authority, &x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
}

func signCertificate(t *testing.T, signer *certificate, template *x509.Certificate) *certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	noError(t, err)
	if signer == nil {
		signer = &certificate{parsed: template, key: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, signer.parsed, key.Public(), signer.key)
	noError(t, err)
	parsed, err := x509.ParseCertificate(der)
	noError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	noError(t, err)
	certPEM := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	keyPEM := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
	return &certificate{parsed, key, tempFile(t, "cert.pem", certPEM), tempFile(t, "key.pem", keyPEM), tempFile(t, "both.pem", keyPEM+certPEM)}
}
