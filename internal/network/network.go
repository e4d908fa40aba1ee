// Package network builds HTTP transports from the calling shell's settings.
// Go reads the proxy variables once a process, which in the daemon would be
// those of whichever shell happened to start it.
package network

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"mcpx/internal/api"
)

// Transport returns a transport that uses these settings and no others.
func Transport(proxy api.Proxy, settings api.TLS) (*http.Transport, error) {
	tlsConfig, err := loadTLS(settings)
	if err != nil {
		return nil, err
	}
	proxyFor := (&httpproxy.Config{HTTPProxy: proxy.HTTP, HTTPSProxy: proxy.HTTPS, NoProxy: proxy.None}).ProxyFunc()
	return &http.Transport{
		Proxy:               func(r *http.Request) (*url.URL, error) { return proxyFor(r.URL) },
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSClientConfig:     tlsConfig,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     90 * time.Second,
	}, nil
}

func loadTLS(settings api.TLS) (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: settings.Insecure}
	if settings.CAFile != "" && !settings.Insecure {
		bundle, err := os.ReadFile(settings.CAFile)
		config.RootCAs = x509.NewCertPool()
		if err != nil || !config.RootCAs.AppendCertsFromPEM(bundle) {
			return nil, api.Errorf(api.Config, "cannot read a certificate from the CA bundle %s", settings.CAFile).
				At(api.StageTLS).WithHint("point ssl_verify, or SSL_CERT_FILE, at a PEM file")
		}
	}
	if settings.CertFile != "" {
		keyFile := settings.KeyFile
		if keyFile == "" {
			keyFile = settings.CertFile
		}
		cert, err := tls.LoadX509KeyPair(settings.CertFile, keyFile)
		if err != nil {
			return nil, api.Errorf(api.Config, "cannot load the client certificate %s: %v", settings.CertFile, err).
				At(api.StageTLS).WithHint("point client_cert and client_key at PEM files")
		}
		config.Certificates = []tls.Certificate{cert}
	}
	return config, nil
}

// SameOrigin reports whether two URLs share scheme, host and port.
func SameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}

func port(u *url.URL) string {
	switch {
	case u.Port() != "":
		return u.Port()
	case u.Scheme == "https":
		return "443"
	}
	return "80"
}
