// Package scheduler places admitted calls on devices and runs them in batches. It
// knows costs and keys, and nothing of tensors. Package server is its user; a
// program that calls or embeds a server has no need of it.
package scheduler

import (
	"context"
	"errors"
	"runtime"
	"time"
)

// Device is a place where tasks with payloads of type T run.
type Device[T any] struct {
	// Lanes is how many batches may run at once. Fewer than 3 count as 3.
	Lanes int
	// Run does a batch's work, on the goroutine that submitted its first task, and
	// must not keep the slice. Either all of the tasks have one Key, or none has any.
	Run func(batch []T)
	// TimeShared says that the device can divide its time among more batches than it
	// has lanes, as a CPU does. A tenant then need not wait for another's batch to end.
	TimeShared bool
	// StoppedEarly, if not nil, reports after Run whether a task failed or paused, so
	// that its time is not taken for the device's speed.
	StoppedEarly func(T) bool
}

// Never is the estimate for a device that a task must not run on.
const Never time.Duration = -1

// Task is one call's work.
type Task[T any] struct {
	Payload T
	// Estimates has, for each device, the time the task would take alone.
	Estimates []time.Duration
	// Class is equal for tasks whose estimates are likely to be wrong alike.
	Class uint64
	// Key, if not nil, is comparable, and equal for tasks that share work when they
	// run together. Share is the part of such a batch that this one fills.
	Key   any
	Share float64
	// Own has, for each device, the part of the estimate that is not shared. A batch
	// is expected to take the sum of these, or as long as its longest task if that is
	// more. Nil means that everything is shared.
	Own []time.Duration
	// Tenant is comparable. Tenants that want one lane share its time in proportion
	// to their Weights, and 0 counts as 1.
	Tenant any
	Weight float64
	// Starting, if not nil, is called just before the task runs. While it runs,
	// contended reports whether other tasks want its lane, so that a task which can
	// pause may do so and be submitted again.
	Starting func(contended func() bool)
}

// Outcome says how a task ran.
type Outcome struct {
	Device    int
	BatchSize int
	Waited    time.Duration
}

// A task's length picks the lanes it may use, so that it never queues behind
// work a hundred times as long.
const (
	short = time.Millisecond
	long  = 100 * time.Millisecond
)

// Scheduler places tasks on devices. Each lane has a queue and a lock of its own.
type Scheduler[T any] struct {
	devices []*device[T]
}

type device[T any] struct {
	Device[T]
	tiers       [3][]*lane[T] // for short, middling and long tasks
	corrections corrections
}

// New returns a scheduler. It starts no goroutine, and needs no closing.
func New[T any](devices []Device[T]) *Scheduler[T] {
	s := new(Scheduler[T])
	for _, config := range devices {
		d := &device[T]{Device: config}
		quarter := max(config.Lanes/4, 1)
		for tier, lanes := range [...]int{max(config.Lanes-2*quarter, 1), quarter, quarter} {
			for range lanes {
				d.tiers[tier] = append(d.tiers[tier], &lane[T]{device: d})
			}
		}
		s.devices = append(s.devices, d)
	}
	return s
}

// Queued returns the number of tasks waiting for a device.
func (s *Scheduler[T]) Queued(device int) int {
	n := 0
	s.devices[device].eachLane(func(l *lane[T]) { n += l.queued() })
	return n
}

func (d *device[T]) eachLane(visit func(*lane[T])) {
	for _, tier := range d.tiers {
		for _, l := range tier {
			visit(l)
		}
	}
}

// Submit runs a task on the device where it is expected to finish first. If ctx
// ends while the task is queued, Submit returns ctx's error at once. Otherwise
// it blocks until Run has returned, so the payload is then the caller's again.
func (s *Scheduler[T]) Submit(ctx context.Context, task Task[T]) (Outcome, error) {
	if err := ctx.Err(); err != nil {
		return Outcome{}, err
	}
	t := &ticket[T]{Task: task, submitted: time.Now()}
	var best *lane[T]
	var earliest time.Duration
	for i, d := range s.devices {
		if task.Estimates[i] == Never {
			continue
		}
		cost := d.corrections.apply(task.Class, task.Estimates[i], t.submitted)
		l := d.laneFor(cost, task.Key)
		if finish := time.Duration(l.backlog.Load()) + cost; best == nil || finish < earliest {
			best, earliest, t.cost, t.outcome.Device = l, finish, cost, i
		}
	}
	if best == nil {
		return Outcome{}, errors.New("scheduler: the task may run on no device")
	}
	if best.enqueue(t) {
		select {
		case <-t.done:
		case <-ctx.Done():
			if best.withdraw(t) {
				return Outcome{}, ctx.Err()
			}
			<-t.done
		}
	} else {
		// Callers that have already arrived join the batch; with none, this returns at once.
		runtime.Gosched()
	}
	if t.runsBatch != nil {
		best.runNext(ctx, t.runsBatch)
	}
	return t.outcome, t.err
}
