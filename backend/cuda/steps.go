//go:build cuda

package cuda

import (
	"github.com/linalgd/linalgd/backend/cuda/internal/driver"
	"github.com/linalgd/linalgd/backend/cuda/internal/kernels"
	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/tensor"
)

// timed is work that ran for some jobs, between two of the lane's timestamps.
type timed struct {
	label string
	dtype tensor.DType
	jobs  []*job
}

// compute adds every job's steps to the stream.
func (s *submission) compute() error {
	for _, j := range s.jobs {
		if j.fault != nil {
			s.Zero(j.faultAt, len(j.fault))
		}
	}
	if err := s.timestamp(); err != nil {
		return err
	}
	for jobs := s.jobs; len(jobs) > 0; {
		if tasks := leadingProducts(jobs); len(tasks) > 1 {
			if err := s.runStep(jobs[:len(tasks)], tasks...); err != nil {
				return err
			}
			jobs = jobs[len(tasks):]
			continue
		}
		j := jobs[0]
		for step, repeated := j.steps(); step < repeated; step++ {
			if err := s.runStep(jobs[:1], j.task(step)); err != nil {
				return err
			}
		}
		if j.Program.Loop != nil {
			return s.repeat(j) // it is the only job
		}
		jobs = jobs[1:]
	}
	return nil
}

// leadingProducts returns the steps of the first jobs, as far as they make one batched product.
func leadingProducts(jobs []*job) (tasks []kernels.Task) {
	for _, j := range jobs {
		if _, ok := j.product(); !ok || len(tasks) > 0 && !kernels.Continues(tasks, j.task(0)) {
			break
		}
		tasks = append(tasks, j.task(0))
	}
	return tasks
}

func (s *submission) runStep(jobs []*job, tasks ...kernels.Task) error {
	s.pacing = jobs[0].Context
	if err := s.encoder.Run(tasks); err != nil {
		return err
	}
	return s.endStep(tasks[0].Op.Name(), tasks[0].Step, jobs)
}

// endStep charges the work since the last timestamp to some jobs.
func (s *submission) endStep(label string, step compile.Step, jobs []*job) error {
	s.timed = append(s.timed, timed{label, step.Args[0].DType, jobs})
	return s.timestamp()
}

// timestamp records the event that ends the latest step and starts the next.
func (s *submission) timestamp() error {
	if len(s.timestamps) == len(s.timed) {
		event, err := s.NewEvent(driver.Timing)
		if err != nil {
			return err
		}
		s.timestamps = append(s.timestamps, event)
	}
	s.Record(s.timestamps[len(s.timed)])
	return nil
}

func (s *submission) reportTimes() error {
	for i, step := range s.timed {
		took, err := driver.Between(s.timestamps[i], s.timestamps[i+1])
		if err != nil {
			return err
		}
		s.report.Kernel(step.label, step.dtype, took)
		for _, j := range step.jobs {
			j.Compute += took
		}
	}
	return nil
}
