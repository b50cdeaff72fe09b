package ctl

import (
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// printable quotes text that holds a line end or a terminal's control codes.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// progressDelay is how long work goes on before it is worth a bar.
const progressDelay = 300 * time.Millisecond

// progress is a bar that appears once its work has proved long.
type progress struct {
	label  string
	screen io.Writer // nil if there is no terminal
	due    time.Time

	display *mpb.Progress
	bar     *mpb.Bar
}

func newProgress(label string) *progress {
	p := &progress{label: label, due: time.Now().Add(progressDelay)}
	if isTerminal(os.Stderr) {
		p.screen = os.Stderr
	}
	return p
}

// report takes bytes. total may change, and is negative while it is unknown.
func (p *progress) report(done, total int64) {
	if p.bar == nil {
		if p.screen == nil || done == total || time.Now().Before(p.due) {
			return
		}
		p.display = mpb.New(mpb.WithOutput(p.screen), mpb.WithAutoRefresh())
		style, count := mpb.BarFillerBuilder(mpb.BarStyle()), decor.CountersKibiByte("% .1f / % .1f", decor.WCSyncSpace)
		if total < 0 {
			style, count = mpb.NopStyle(), decor.CurrentKibiByte("% .1f")
		}
		// With a total of 0 here, the bar does not complete by itself.
		p.bar = p.display.New(0, style, mpb.PrependDecorators(decor.Name(p.label, decor.WCSyncSpaceR)), mpb.AppendDecorators(count))
	}
	p.bar.SetTotal(max(done, total), false)
	p.bar.SetCurrent(done)
}

// close erases the bar.
func (p *progress) close() {
	if p.bar != nil {
		p.bar.Abort(true)
		p.display.Wait()
	}
}
