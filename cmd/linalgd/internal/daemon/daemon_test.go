package daemon

import (
	"crypto/sha256"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/urfave/cli/v3"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

// The rule is tested apart from listening, so nothing is bound.
func TestExposure(t *testing.T) {
	for _, address := range []string{"127.0.0.1:7070", "127.8.9.10:0", "[::1]:7070", "localhost:7070", "unix:/run/linalgd"} {
		if err := (&options{listen: address}).checkExposure(zap.NewNop()); err != nil {
			t.Errorf("%s: %v", address, err)
		}
	}
	for _, address := range []string{"", ":7070", "0.0.0.0:7070", "[::]:7070", "192.0.2.1:7070", "[2001:db8::1]:7070"} {
		for _, c := range []struct {
			options
			allowed  bool
			warnings int
		}{
			{options{}, false, 0},
			{options{tlsCert: "f"}, false, 0}, // encrypted, but open to all
			{options{tlsCert: "f", tlsClientCA: "f"}, true, 0},
			{options{tlsCert: "f", tokenFile: "f"}, true, 0},
			{options{tokenFile: "f"}, true, 1},
			{options{allowUnauthenticated: true}, true, 0},
		} {
			c.listen = address
			core, logs := observer.New(zap.WarnLevel)
			if err := c.checkExposure(zap.New(core)); (err == nil) != c.allowed || logs.Len() != c.warnings {
				t.Errorf("%+v: got %v and %d warnings", c, err, logs.Len())
			}
		}
	}
}

func TestEveryFlagHasAVariable(t *testing.T) {
	for _, flag := range new(options).flags() {
		want := "LINALGD_" + strings.ToUpper(strings.ReplaceAll(flag.Names()[0], "-", "_"))
		if got := flag.(cli.DocGenerationFlag).GetEnvVars(); !slices.Equal(got, []string{want}) {
			t.Errorf("--%s has the variables %v", flag.Names()[0], got)
		}
	}
}

func TestByteSize(t *testing.T) {
	for text, want := range map[string]byteSize{
		"8MiB": 8 << 20, "1.5GiB": 3 << 29, "2Gi": 2 << 30, "64 mib": 64 << 20, "2MB": 2e6, "1048576": 1 << 20,
		"": 0, "8": 0, "0": 0, "-1GiB": 0, "1,5GiB": 0, "lots": 0, "50%": 0, "15EiB": 0,
	} {
		var got byteSize
		if err := got.Set(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %d, %v", text, got, err)
		}
	}
}

func TestParseDevices(t *testing.T) {
	if useCPU, gpus, err := parseDevices("cuda:2, cpu,cuda:0,cuda:2"); !useCPU || !slices.Equal(gpus, []int{0, 2}) || err != nil {
		t.Errorf("got %v, %v, %v", useCPU, gpus, err)
	}
	for _, list := range []string{"", "cpu,", "gpu", "0", "cuda:", "cuda:-1", "cpu,auto"} {
		if _, _, err := parseDevices(list); err == nil {
			t.Errorf("%q was accepted", list)
		}
	}
}

func TestParseTokens(t *testing.T) {
	got, err := parseTokens([][]byte{[]byte("\ufeff# callers\r\n\r\n a : one \r\na:two\nb:with:colon#3")})
	hash := func(token string) [sha256.Size]byte { return sha256.Sum256([]byte(token)) }
	if want := (tokens{hash("one"): "a", hash("two"): "a", hash("with:colon#3"): "b"}); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, line := range []string{"secret", "secret:", ":secret", "b:secret word", "b:secreté", "b:secret1"} {
		_, err := parseTokens([][]byte{[]byte("a:secret1\n" + line)})
		if err == nil || !strings.Contains(err.Error(), "line 2") || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v", line, err)
		}
	}
}
