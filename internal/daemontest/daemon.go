package daemontest

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Config says how to run the daemon. The zero value works.
type Config struct {
	Binary        string // the default is [Binary]
	Listen        string // the default is a free port of 127.0.0.1
	MetricsListen string // likewise
	Flags         []string
	Env           []string // NAME=VALUE, beside the test's own less its LINALGD_ and OTEL_ variables
}

// Daemon is a running linalgd.
type Daemon struct {
	*Process
	Address        string // a gRPC target
	MetricsAddress string // HOST:PORT
}

// Launch starts the daemon and does not wait for it. The addresses, and a drain
// delay of 0, go in as variables, so that Flags and Env override them.
func Launch(t testing.TB, config Config) *Process {
	t.Helper()
	if config.Binary == "" {
		config.Binary = Binary(t)
	}
	cmd := exec.Command(config.Binary, config.Flags...)
	cmd.Env = slices.Concat(
		slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "LINALGD_") || strings.HasPrefix(v, "OTEL_") }),
		[]string{
			"LINALGD_LISTEN=" + cmp.Or(config.Listen, "127.0.0.1:0"),
			"LINALGD_METRICS_LISTEN=" + cmp.Or(config.MetricsListen, "127.0.0.1:0"),
			"LINALGD_DRAIN_DELAY=0s",
		},
		config.Env)
	return Spawn(t, cmd)
}

// Start is [Launch], then a wait until the daemon is ready. It reads the
// addresses from the log, so the level must be info or debug.
func Start(t testing.TB, config Config) *Daemon {
	t.Helper()
	d := &Daemon{Process: Launch(t, config)}
	d.MetricsAddress, d.Address = d.loggedAddress("serving metrics"), d.loggedAddress("serving")
	Eventually(t, "readiness", func() bool {
		status, _ := d.Get("/readyz")
		return status == http.StatusOK
	})
	return d
}

func (d *Daemon) loggedAddress(message string) string {
	d.t.Helper()
	var entry struct{ Address string }
	if err := json.Unmarshal([]byte(d.AwaitLog(`"msg":"`+message+`"`)), &entry); err != nil {
		d.t.Fatal(err)
	}
	return entry.Address
}

// Stop sends SIGTERM and returns the exit status.
func (d *Daemon) Stop() int {
	d.t.Helper()
	d.Signal(syscall.SIGTERM)
	return d.Wait()
}

// Connect returns dial's client of target, closed when the test ends. dial is
// client.New, which nothing under internal may import.
func Connect[C io.Closer, O any](t testing.TB, dial func(string, ...O) (C, error), target string, options ...O) C {
	t.Helper()
	c, err := dial(target, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

var web = &http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}}

// Get fetches a path from the metrics address.
func (d *Daemon) Get(path string) (status int, body string) {
	d.t.Helper()
	response, err := web.Get("http://" + d.MetricsAddress + path)
	if err != nil {
		d.t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		d.t.Fatal(err)
	}
	return response.StatusCode, string(text)
}

// Metric returns the sum of the series that have a name and all the given
// labels, each written as in a scrape: `device="cpu"`. It is 0 if there is none.
func (d *Daemon) Metric(name string, labels ...string) (sum float64) {
	d.t.Helper()
	_, scrape := d.Get("/metrics")
	for line := range strings.Lines(scrape) {
		if !strings.HasPrefix(line, name+" ") && !strings.HasPrefix(line, name+"{") ||
			slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(line, label) }) {
			continue
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		if err != nil {
			d.t.Fatal(err)
		}
		sum += value
	}
	return sum
}
