package minrisk

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

const (
	defaultServer  = "127.0.0.1:50051"
	defaultTimeout = 30 * time.Second
)

// Options are the server address and connection settings.
//
// A client uses TLS unless Plaintext is set, or the host is loopback and neither CA nor Cert is
// given. By default, a token is therefore never sent unencrypted.
type Options struct {
	Server    string        // HOST:PORT. Empty means 127.0.0.1:50051.
	Token     string        // The token's secret, if the server requires one.
	CA        string        // A PEM file of trusted CA certificates. Empty means the system's.
	Cert, Key string        // PEM files that identify this client, for mutual TLS.
	Plaintext bool          // Disables TLS for any host.
	Timeout   time.Duration // For a unary call whose context has no deadline. Zero means 30 s.
}

// FromEnvironment reads MINRISK_SERVER, MINRISK_TOKEN, MINRISK_CA, MINRISK_CERT, MINRISK_KEY and
// MINRISK_PLAINTEXT.
func FromEnvironment() Options {
	plaintext := strings.ToLower(os.Getenv("MINRISK_PLAINTEXT"))
	return Options{
		Server:    os.Getenv("MINRISK_SERVER"),
		Token:     os.Getenv("MINRISK_TOKEN"),
		CA:        os.Getenv("MINRISK_CA"),
		Cert:      os.Getenv("MINRISK_CERT"),
		Key:       os.Getenv("MINRISK_KEY"),
		Plaintext: slices.Contains([]string{"1", "true", "yes", "on"}, plaintext),
	}
}

func (o Options) loadTransportCredentials() (credentials.TransportCredentials, error) {
	host, _, err := net.SplitHostPort(o.Server)
	if err != nil {
		return nil, fmt.Errorf("the server %q is not HOST:PORT", o.Server)
	}
	if (o.Cert == "") != (o.Key == "") {
		return nil, errors.New("mutual TLS needs both a cert and a key")
	}
	loopback := strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
	if o.Plaintext || (loopback && o.CA == "" && o.Cert == "") {
		return insecure.NewCredentials(), nil
	}
	config := &tls.Config{}
	if o.CA != "" {
		pem, err := os.ReadFile(o.CA)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s contains no PEM certificate", o.CA)
		}
	}
	if o.Cert != "" {
		pair, err := tls.LoadX509KeyPair(o.Cert, o.Key)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return credentials.NewTLS(config), nil
}
