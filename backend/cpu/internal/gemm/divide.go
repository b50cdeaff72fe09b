package gemm

// chooseWorkers decides how many threads the work repays, and whether they divide each
// product or the batch.
func (p *plan) chooseWorkers(e Engine) {
	m, k, n := float64(p.rows), float64(p.depth), float64(p.cols)
	nanosPerTerm := float64(p.size) / 180
	if !e.Set.SIMD() {
		nanosPerTerm = 0.3
	}
	const bytesPerNano = 30
	nanos := m*k*n*nanosPerTerm + (m*k+k*n+m*n)*float64(p.size)/bytesPerNano
	workersFor := func(nanos float64) int { return int(max(1, min(nanos/workerNanos, float64(e.Threads)))) }
	if p.workers = workersFor(nanos); p.workers > 1 && p.count < 4*e.Threads {
		p.divide()
	} else {
		p.workers, p.splitQueries = 1, true
	}
	if p.count > 1 && p.parts == 0 {
		const leastNanos = 50 // of a product, however small
		nanos += leastNanos
		if p.blocks() == 1 {
			p.perTask = max(1, int(workerNanos/2/nanos))
		}
		p.workers = min(workersFor(nanos*float64(p.count)), p.tasks())
	}
}

// divide cuts one product into enough tasks for the workers.
func (p *plan) divide() {
	deep := p.depth >= 256*p.workers && (p.rows <= streamRows && p.readsRowsInPlace() || p.depth >= 4*max(p.rows, p.cols))
	if deep && p.blocks() == 1 && p.rows*p.cols*p.size <= maxStage {
		// More parts than workers even out their speeds, but each must be added up.
		m, k, n := float64(p.rows), float64(p.depth), float64(p.cols)
		p.parts = min(max(p.workers, int((m+n)*k/(m*n)/32)), 4*p.workers)
		return
	}
	// Blocks shrink until every worker has several, in the order that costs least.
	want, width := 4*p.workers, lineBytes/p.size
	if p.top == 0 && p.tail() > 0 && p.blocks() >= 2*p.workers {
		want = 0 // cutting the last blocks evens the load with less packing
	} else if p.readsRowsInPlace() && p.kc < p.depth {
		want = p.workers // narrow blocks would cut the runs that the prefetcher needs
	}
	shrink := func(block *int, whole, least, unit int) {
		for p.blocks() < want && *block >= 2*least {
			*block = even(whole, (*block+1)/2+unit-1, unit)
		}
	}
	shrink(&p.mc, p.rows, 8*bandUnit, bandUnit)
	shrink(&p.nc, p.cols, 4*width, p.across)
	shrink(&p.mc, p.rows, bandUnit, bandUnit)
	if p.method == dots {
		shrink(&p.nc, p.cols, 4, 4)
	}
	p.workers = min(p.workers, p.blocks())
	if p.top > 0 {
		queries, block, candidates, run := p.axes()
		p.splitQueries = ceilDiv(queries, *block) >= min(8*p.workers, ceilDiv(candidates, run))
	}
}
