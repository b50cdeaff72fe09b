//go:build deploy

package deploy_test

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/daemontest"
)

const (
	alertsFile    = chart + "/files/alerts.yaml"
	dashboardFile = chart + "/files/dashboard.json"
)

var (
	selectors    = regexp.MustCompile(`\w+\{[^}]*\}`)
	legendLabels = regexp.MustCompile(`\{\{(\w+)\}\}`)
	labelValues  = regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
)

type ruleFile struct{ Groups [1]struct{ Rules []rule } }

type rule struct{ Alert, Expr string }

func alertRules(t testing.TB) []rule {
	return decode[ruleFile](t, readFile(t, alertsFile))[0].Groups[0].Rules
}

func TestAlerts(t *testing.T) {
	t.Parallel()
	const cases = "testdata/alerts_test.yaml"
	s := newShell(t)
	s.run(t, "promtool", "check", "rules", "--lint-fatal", alertsFile)
	s.run(t, "promtool", "test", "rules", cases)

	tested := map[string]bool{}
	for _, test := range decode[struct {
		Tests []struct {
			Checks []struct {
				AlertName string
				Expected  []any `json:"exp_alerts"`
			} `json:"alert_rule_test"`
		}
	}](t, readFile(t, cases))[0].Tests {
		for _, c := range test.Checks {
			tested[fmt.Sprint(c.AlertName, len(c.Expected) > 0)] = true
		}
	}
	for _, r := range alertRules(t) {
		if !tested[r.Alert+"true"] || !tested[r.Alert+"false"] {
			t.Errorf("%s needs a case in which it fires and one in which it does not", r.Alert)
		}
	}
}

// The target has the labels that the ServiceMonitor would give it.
const scrapeConfig = `
global: {scrape_interval: 250ms}
scrape_configs:
  - job_name: linalgd
    static_configs:
      - {targets: [%q], labels: {namespace: math, pod: linalgd-0}}
`

type prometheus struct {
	t       *testing.T
	address string
}

func startPrometheus(t *testing.T, target string) prometheus {
	s, address := newShell(t), "127.0.0.1:"+freePorts(t, 1)[0]
	s.serve(t, "prometheus", "--web.listen-address="+address, "--web.external-url=http://"+address, "--storage.tsdb.path="+s.home+"/data",
		"--config.file="+writeFile(t, s.home, "config.yaml", fmt.Sprintf(scrapeConfig, target))).
		AwaitLog("ready to receive web requests")
	return prometheus{t, address}
}

type series struct {
	Metric map[string]string
	Value  [2]any // the time, and the value as text
}

func (s series) value() float64 {
	v, err := strconv.ParseFloat(s.Value[1].(string), 64)
	if err != nil {
		return math.NaN()
	}
	return v
}

// query returns the series that a graph would draw: those whose value is a number.
func (p prometheus) query(expr string) []series {
	p.t.Helper()
	response, err := http.PostForm("http://"+p.address+"/api/v1/query", url.Values{"query": {expr}})
	check(p.t, err)
	defer response.Body.Close()
	var answer struct {
		Error string
		Data  struct{ Result []series }
	}
	check(p.t, json.NewDecoder(response.Body).Decode(&answer))
	if answer.Error != "" {
		p.t.Fatalf("%s: %s", expr, answer.Error)
	}
	return slices.DeleteFunc(answer.Data.Result, func(s series) bool { return math.IsNaN(s.value()) || math.IsInf(s.value(), 0) })
}

// hasData fails the test unless the query has series, and each has the labels.
func (p prometheus) hasData(expr string, labels ...string) {
	p.t.Helper()
	found := p.query(expr)
	if len(found) == 0 {
		p.t.Errorf("no data for %s", expr)
	}
	for _, label := range labels {
		if slices.ContainsFunc(found, func(s series) bool { return s.Metric[label] == "" }) {
			p.t.Errorf("no label %s on %s", label, expr)
		}
	}
}

func (p prometheus) await(expr string, meanwhile func()) {
	p.t.Helper()
	daemontest.Eventually(p.t, expr, func() bool {
		meanwhile()
		time.Sleep(50 * time.Millisecond)
		return len(p.query(expr)) > 0
	})
}

func TestQueries(t *testing.T) {
	t.Parallel()
	m := render(t, "")
	d := m.start(t)
	p := startPrometheus(t, d.MetricsAddress)

	adapter := decode[struct {
		Rules struct {
			Custom [1]struct {
				SeriesQuery, MetricsQuery string
				Name                      struct{ As string }
			}
		}
	}](t, readFile(t, "prometheus-adapter.yaml"))[0].Rules.Custom[0]
	meanWait := strings.NewReplacer("<<.GroupBy>>", "pod", "<<.LabelMatchers>>", `namespace="math", pod=~"linalgd-0"`).Replace(adapter.MetricsQuery)
	p.await("("+meanWait+") == 0", func() {}) // an idle pod must have a value, or nothing scales down

	c, a := daemontest.Connect(t, client.New, d.Address, m.credentials(t, "linalgd")...), matrix(t)
	resident := client.Resident(a)
	p.await(`changes(linalgd_rejected_total{reason="unauthenticated"}[1m]) >= 4`, func() {
		_, err := c.AddMM(t.Context(), a, resident)
		check(t, err)
		_, err = c.Exp(t.Context(), a)
		check(t, err)
		refused(t, square(t, d, m.credentials(t, "linalgd")[0]), "needs a bearer token")
	})

	dashboard := decode[struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr, LegendFormat string }
		}
	}](t, readFile(t, dashboardFile))[0]
	expand := strings.NewReplacer("$namespace", "math", "$job", "linalgd", "$instance", ".*", "$__rate_interval", "1m").Replace
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			parts := labelValues.FindStringSubmatch(variable.Query)
			p.hasData(expand(parts[1]), parts[2])
		}
	}
	for _, panel := range dashboard.Panels {
		equal(t, panel.Title+" having queries", len(panel.Targets) > 0, panel.Type != "row")
		for _, target := range panel.Targets {
			var labels []string
			for _, match := range legendLabels.FindAllStringSubmatch(target.LegendFormat, -1) {
				labels = append(labels, match[1])
			}
			p.hasData(expand(target.Expr), labels...)
		}
	}

	// The alerts' own cases use made-up series. These are the real ones.
	for _, r := range alertRules(t) {
		for _, selector := range selectors.FindAllString(r.Expr, -1) {
			p.hasData(selector)
		}
	}

	p.hasData(adapter.SeriesQuery)
	p.hasData("("+meanWait+") > 0 < 1", "pod")
	autoscaler := specOf[struct {
		Metrics [1]struct {
			Pods struct{ Metric struct{ Name string } }
		}
	}](t, render(t, "autoscaling: {enabled: true}"), "HorizontalPodAutoscaler/linalgd")
	equal(t, "the autoscaler's metric", autoscaler.Metrics[0].Pods.Metric.Name, adapter.Name.As)
}
