//go:build unix

package test

import (
	"crypto/tls"
	"errors"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/daemontest"
	pb "github.com/linalgd/linalgd/proto/linalg/v1"
)

// change replaces files, given as path and contents, and waits for one more
// log line with the outcome.
func change(t *testing.T, d *daemontest.Daemon, outcome string, files map[string][]byte) {
	t.Helper()
	before := strings.Count(d.Log(), outcome)
	for path, data := range files {
		daemontest.WriteFile(t, path, data)
	}
	daemontest.Eventually(t, outcome, func() bool { return strings.Count(d.Log(), outcome) > before })
}

const reloaded, kept = `"reloaded"`, "keeping the old ones"

// expectCall makes a call on a new connection.
func expectCall(t *testing.T, d *daemontest.Daemon, who string, want error, options ...client.Option) {
	t.Helper()
	if err := smallCall(patient(t), connect(t, d.Address, append(options, client.WithAttempts(1))...)); !errors.Is(err, want) {
		t.Errorf("%s: got %v, want %v", who, err, want)
	}
}

func TestTLS(t *testing.T) {
	slow(t)
	t.Parallel()
	first, second := daemontest.NewAuthority(t, "first"), daemontest.NewAuthority(t, "second")
	old, renewed := first.Issue("linalgd"), second.Issue("linalgd")
	d := start(t, "--tls-cert", old.CertFile, "--tls-key", old.KeyFile)
	trustsFirst, trustsSecond := client.WithTLS(first.ClientTLS()), client.WithTLS(second.ClientTLS())
	obsolete := first.ClientTLS()
	obsolete.MinVersion, obsolete.MaxVersion = tls.VersionTLS10, tls.VersionTLS11

	connected := connect(t, d.Address, trustsFirst, client.WithAttempts(1))
	check(t, sum(mib, false)(patient(t), connected, seeded(0)))
	expectCall(t, d, "clear text", client.ErrUnavailable)
	expectCall(t, d, "TLS 1.1", client.ErrUnavailable, client.WithTLS(obsolete))
	expectCall(t, d, "another authority", client.ErrUnavailable, trustsSecond)

	change(t, d, kept, map[string][]byte{old.CertFile: renewed.CertPEM})
	expectCall(t, d, "half rotated", nil, trustsFirst)

	change(t, d, reloaded, map[string][]byte{old.KeyFile: renewed.KeyPEM})
	expectCall(t, d, "the new authority", nil, trustsSecond)
	expectCall(t, d, "the old authority", client.ErrUnavailable, trustsFirst)
	check(t, smallCall(patient(t), connected))
}

func TestMutualTLS(t *testing.T) {
	slow(t)
	t.Parallel()
	servers, first, second := daemontest.NewAuthority(t, "servers"), daemontest.NewAuthority(t, "callers"), daemontest.NewAuthority(t, "callers")
	own := servers.Issue("linalgd")
	d := start(t, "--tls-cert", own.CertFile, "--tls-key", own.KeyFile, "--tls-client-ca", first.CertFile)
	resuming := servers.ClientTLS(first.Issue("a"))
	resuming.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	ofFirst, ofSecond := client.WithTLS(resuming), client.WithTLS(servers.ClientTLS(second.Issue("a")))

	expectCall(t, d, "a good certificate", nil, ofFirst)
	expectCall(t, d, "no certificate", client.ErrUnavailable, client.WithTLS(servers.ClientTLS()))
	expectCall(t, d, "another authority of the same name", client.ErrUnavailable, ofSecond)

	change(t, d, kept, map[string][]byte{first.CertFile: []byte("broken")})
	expectCall(t, d, "after a broken file", nil, ofFirst)
	expectCall(t, d, "a stranger after a broken file", client.ErrUnavailable, ofSecond)

	change(t, d, reloaded, map[string][]byte{first.CertFile: second.CertPEM})
	expectCall(t, d, "the new authority", nil, ofSecond)
	expectCall(t, d, "the old authority", client.ErrUnavailable, ofFirst)
}

func TestTokens(t *testing.T) {
	slow(t)
	t.Parallel()
	file := tempFile(t, "tokens", "a:s3cret-old\n")
	d := start(t, "--token-file", file, "--log-level", "debug")
	old, renewed := client.WithToken("s3cret-old"), client.WithToken("s3cret-new")
	connected := connect(t, d.Address, old)
	check(t, smallCall(patient(t), connected))
	expectCall(t, d, "no token", client.ErrUnauthenticated)
	expectCall(t, d, "an unknown token", client.ErrUnauthenticated, renewed)
	expectCall(t, d, "a token's start", client.ErrUnauthenticated, client.WithToken("s3cret-ol"))

	change(t, d, kept, map[string][]byte{file: []byte("a:s3cret-new\ns3cret-nameless\n")})
	expectCall(t, d, "after a broken file", nil, old)
	expectCall(t, d, "a token of the broken file", client.ErrUnauthenticated, renewed)

	change(t, d, reloaded, map[string][]byte{file: []byte("a:s3cret-new\n")})
	expectCall(t, d, "the new token", nil, renewed)
	if err := smallCall(patient(t), connected); !errors.Is(err, client.ErrUnauthenticated) || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("a revoked token on an open connection: %v", err)
	}

	change(t, d, reloaded, map[string][]byte{file: nil})
	expectCall(t, d, "after the file was emptied", client.ErrUnauthenticated, renewed)

	conn := dialStock(t, d.Address)
	ctx := metadata.AppendToOutgoingContext(patient(t), "authorization", "s3cret-without-a-scheme")
	_, infoErr := pb.NewLinalgClient(conn).Info(ctx, &pb.InfoRequest{})
	_, reflectionErr := must(reflectionpb.NewServerReflectionClient(conn).ServerReflectionInfo(ctx)).Recv()
	_, healthErr := healthpb.NewHealthClient(conn).Check(ctx, &healthpb.HealthCheckRequest{})
	if status.Code(infoErr) != codes.Unauthenticated || status.Code(reflectionErr) != codes.Unauthenticated || healthErr != nil {
		t.Errorf("with no token: Info %v, reflection %v, health %v", infoErr, reflectionErr, healthErr)
	}

	d.AwaitLog("UNAUTHENTICATED")
	_, scrape := d.Get("/metrics")
	d.Stop()
	if strings.Contains(scrape+d.Log(), "s3cret") {
		t.Error("a token is in the log or the metrics")
	}
}

// A caller must upload a tensor that only others hold, just as one that nobody does.
func TestResidentsArePrivate(t *testing.T) {
	t.Parallel()
	authority, sibling := daemontest.NewAuthority(t, "authority"), daemontest.NewAuthority(t, "sibling")
	own, tokens := authority.Issue("linalgd"), tempFile(t, "tokens", "a:a1\na:a2\nb:b1\n")
	mutual := []string{"--tls-cert", own.CertFile, "--tls-key", own.KeyFile, "--tls-client-ca", tempFile(t, "ca", string(authority.CertPEM)+string(sibling.CertPEM))}
	certified := func(by *daemontest.Authority, name string) client.Option {
		return client.WithTLS(authority.ClientTLS(by.Issue(name)))
	}
	proxy, token := certified(authority, "proxy"), client.WithToken
	for name, c := range map[string]struct {
		flags                 []string
		owner, renewed, other []client.Option
	}{
		"token":                   {[]string{"--token-file", tokens}, list(token("a1")), list(token("a2")), list(token("b1"))},
		"certificate":             {mutual, list(certified(authority, "a")), list(certified(authority, "a")), list(certified(authority, "b"))},
		"namesake of an issuer":   {mutual, list(certified(authority, "a")), list(certified(authority, "a")), list(certified(sibling, "a"))},
		"tokens behind one proxy": {append(list("--token-file", tokens), mutual...), list(proxy, token("a1")), list(proxy, token("a2")), list(proxy, token("b1"))},
	} {
		t.Run(name, func(t *testing.T) {
			d, query := start(t, c.flags...), search(1, 512, 256)
			for i, step := range []struct {
				caller  []client.Option
				uploads bool
			}{{c.owner, true}, {c.renewed, false}, {c.other, true}, {c.other, false}, {c.owner, false}} {
				before := d.Metric("linalgd_received_bytes_total")
				check(t, query(patient(t), connect(t, d.Address, step.caller...), seeded(i)))
				if received := d.Metric("linalgd_received_bytes_total") - before; (received >= 512*256*4) != step.uploads {
					t.Errorf("call %d sent %v bytes", i, received)
				}
			}
		})
	}
}

func list[T any](items ...T) []T { return items }
