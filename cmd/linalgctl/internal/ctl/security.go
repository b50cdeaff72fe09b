package ctl

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/linalgd/linalgd/client"
)

// security returns the client options that the TLS and token flags ask for.
func (s *settings) security() ([]client.Option, error) {
	var options []client.Option
	if s.tls || s.tlsCA+s.tlsCert+s.tlsKey != "" {
		config, err := s.tlsConfig()
		if err != nil {
			return nil, err
		}
		options = append(options, client.WithTLS(config))
	}
	if s.tokenFile != "" {
		token, err := os.ReadFile(s.tokenFile)
		if err != nil {
			return nil, fmt.Errorf("--token-file: %w", err)
		}
		if token = bytes.TrimSpace(token); len(token) == 0 {
			return nil, fmt.Errorf("--token-file: %s is empty", s.tokenFile)
		}
		options = append(options, client.WithToken(string(token)))
	}
	if s.cleartextToken {
		options = append(options, client.WithCleartextToken())
	}
	return options, nil
}

func (s *settings) tlsConfig() (*tls.Config, error) {
	config := new(tls.Config)
	if (s.tlsCert == "") != (s.tlsKey == "") {
		return nil, usagef("--tls-cert and --tls-key need each other")
	}
	if s.tlsCert != "" {
		certificate, err := tls.LoadX509KeyPair(s.tlsCert, s.tlsKey)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert %s with --tls-key %s: %w", s.tlsCert, s.tlsKey, err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	if s.tlsCA != "" {
		pem, err := os.ReadFile(s.tlsCA)
		if err != nil {
			return nil, fmt.Errorf("--tls-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--tls-ca: %s holds no PEM certificate", s.tlsCA)
		}
	}
	return config, nil
}
