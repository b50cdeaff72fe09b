//go:build cuda

package cuda

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/linalgd/linalgd/backend/cuda/internal/driver"
	"github.com/linalgd/linalgd/internal/compile"
)

// defects is what a GPU must avoid to give right answers. It is fixed at start-up.
type defects struct {
	warnings []error
	// wrong has the kernels that took part in a wrong answer.
	wrong map[string]bool
	// longRowsFail says that cuBLAS is wrong if rows or columns are 2 GiB apart.
	longRowsFail bool
	// productTurn, if not nil, lets one lane at a time run products.
	productTurn *semaphore.Weighted
}

func (d *defects) warned() []error { return d.warnings }

// blasFixes are the first versions of each branch of cuBLAS that are free of
// NVIDIA's issues CUB-9572 and 5807900. Later branches are free of them too.
var blasFixes = []driver.Version{{12, 8, 5}, {12, 9, 2}, {13, 1, 1}, {13, 2, 2}}

// avoidBLASDefects steers clear of those two issues, if the library and the card have them.
func (g *gpu) avoidBLASDefects() {
	version, major := g.blas.Version, g.driver.Major
	since := func(v driver.Version) bool { return slices.Compare(version[:], v[:]) >= 0 }
	fixes := func(v driver.Version) bool { return since(v) && version[0] == v[0] && version[1] == v[1] }
	if major < 9 || major > 11 || !since(driver.Version{12, 6, 3}) || since(driver.Version{13, 3}) || slices.ContainsFunc(blasFixes, fixes) {
		return
	}
	warn := func(remedy string) {
		g.warnings = append(g.warnings, fmt.Errorf("cuBLAS %v can give wrong results on this GPU, so %s; one of %v, or 13.3 or later, lifts that", version, remedy, blasFixes))
	}
	g.longRowsFail = true
	warn("it gets no product whose rows are 2 GiB apart")
	if major >= 10 && since(driver.Version{12, 8}) {
		g.productTurn = semaphore.NewWeighted(1)
		warn("products run one at a time")
	}
}

// checkDefects says why a program would meet a defect, if it would.
func (g *gpu) checkDefects(p *compile.Program) error {
	long := g.longRowsFail && slices.ContainsFunc(p.Slots, func(s compile.Slot) bool { return s.Bytes() > math.MaxInt32 })
	if !long && len(g.wrong) == 0 {
		return nil
	}
	d := &dryRun{gpu: g, ctx: context.Background(), launched: map[string]bool{}}
	if err := d.run(p); err != nil {
		return err
	}
	if long && d.longestRow > math.MaxInt32 {
		return errors.New("this version of cuBLAS is wrong for a product whose rows are 2 GiB apart")
	}
	for kernel := range d.launched {
		if g.wrong[kernel] {
			return fmt.Errorf("the kernel %s failed its check at start-up", kernel)
		}
	}
	return nil
}
