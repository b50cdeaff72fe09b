package daemon

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"github.com/linalgd/linalgd/cmd/linalgd/internal/reload"
	"github.com/linalgd/linalgd/server"
)

// secure fills in TLS and tokens, which follow their files until ctx ends.
func (o *options) secure(ctx context.Context, config *server.Config) error {
	if (o.tlsCert == "") != (o.tlsKey == "") || o.tlsClientCA != "" && o.tlsCert == "" {
		return errors.New("--tls-cert and --tls-key go together, and --tls-client-ca needs both")
	}
	if o.tlsCert != "" {
		paths := []string{o.tlsCert, o.tlsKey}
		if o.tlsClientCA != "" {
			paths = append(paths, o.tlsClientCA)
		}
		current, err := reload.Watch(ctx, config.Logger, parseTLS, paths...)
		if err != nil {
			return fmt.Errorf("TLS from %s: %w", strings.Join(paths, ", "), err)
		}
		config.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return current(), nil }}
	}
	if o.tokenFile != "" {
		current, err := reload.Watch(ctx, config.Logger, parseTokens, o.tokenFile)
		if err == nil && len(current()) == 0 { // later, an empty file revokes every token
			err = errors.New("it holds no line NAME:TOKEN")
		}
		if err != nil {
			return fmt.Errorf("--token-file %s: %w", o.tokenFile, err)
		}
		config.Authenticate = func(token string) (string, bool) {
			name, ok := current()[sha256.Sum256([]byte(token))]
			return name, ok
		}
	}
	return nil
}

// parseTLS takes a certificate, its key and perhaps the clients' authorities.
func parseTLS(files [][]byte) (*tls.Config, error) {
	pair, err := tls.X509KeyPair(files[0], files[1])
	if err != nil {
		return nil, err
	}
	// A resumed session would skip the check against authorities that have since changed.
	config := &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12, SessionTicketsDisabled: true}
	if len(files) == 3 {
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
		if !config.ClientCAs.AppendCertsFromPEM(files[2]) {
			return nil, errors.New("the clients' authorities hold no PEM certificate")
		}
	}
	return config, nil
}

// tokens gives a name for the hash of each token. Looking up a hash takes a time
// that says nothing about the tokens.
type tokens map[[sha256.Size]byte]string

// parseTokens never quotes the file in an error, since any part may be a secret.
func parseTokens(files [][]byte) (tokens, error) {
	names := tokens{}
	for i, line := range strings.Split(strings.TrimPrefix(string(files[0]), "\ufeff"), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		name, token, _ := strings.Cut(line, ":")
		name, token = strings.TrimSpace(name), strings.TrimSpace(token)
		hash := sha256.Sum256([]byte(token))
		switch {
		case name == "" || token == "":
			return nil, fmt.Errorf("line %d is not NAME:TOKEN", i+1)
		case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
			return nil, fmt.Errorf("line %d: a token must be printable ASCII with no spaces", i+1)
		case names[hash] != "" && names[hash] != name:
			return nil, fmt.Errorf("line %d repeats another caller's token", i+1)
		}
		names[hash] = name
	}
	return names, nil
}
