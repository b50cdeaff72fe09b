package tensorfile

import (
	"runtime"
	"sync"
)

// maxParsers is about as many cores as the one that reads and joins can keep busy.
const maxParsers = 8

// A lineParser gathers what lines hold.
type lineParser[P any] interface {
	// addLine takes a line and its number.
	addLine(text []byte, line int) error
	// addPlainLines takes as many whole lines from the start of text as it has a
	// quicker way for, and returns their length and count. It may take none.
	addPlainLines(text []byte) (length, count int)
	// fork returns an empty parser for some later lines. It may reuse the
	// memory of spare, which is an earlier fork or nil.
	fork(spare P) P
	// join takes what a fork has gathered from the lines that come next, or
	// reports false and stays as it was. Those lines are not yet counted.
	join(part P) bool
}

// A parseJob is a chunk that a fork parses on another goroutine.
type parseJob[P any] struct {
	text  []byte
	part  P
	lines int
	ok    bool
	done  sync.WaitGroup
}

// parseRest gives p every line that is left, on several cores. A fork does not
// know its lines' numbers or what came just before them, so p itself goes over any
// chunk that a fork fails on or that it will not join. Errors come only from p.
func parseRest[P lineParser[P]](l *lines, p P) error {
	var queue []*parseJob[P]
	defer func() {
		for _, job := range queue {
			job.done.Wait()
		}
	}()
	if err := parseChunk(&l.current, &l.number, p); err != nil {
		return err
	}
	ahead, queued := 2*min(runtime.GOMAXPROCS(0), maxParsers), 0
	for job := new(parseJob[P]); ; {
		for len(queue) < 2 || len(queue) < ahead && queued < ahead*chunkSize {
			if job.text = l.readChunk(job.text); len(job.text) == 0 {
				break
			}
			startJob(job, p)
			queue, queued, job = append(queue, job), queued+len(job.text), new(parseJob[P])
		}
		if len(queue) == 0 {
			return l.failure()
		}
		job, queue = queue[0], queue[1:]
		job.done.Wait()
		queued -= len(job.text)
		l.enter(job.text)
		if l.current.at = len(job.text); job.ok && p.join(job.part) {
			l.number += job.lines
			continue
		}
		l.current.at = 0
		if err := parseChunk(&l.current, &l.number, p); err != nil {
			return err
		}
	}
}

func startJob[P lineParser[P]](job *parseJob[P], p P) {
	job.part = p.fork(job.part)
	job.done.Go(func() {
		c, count := newChunk(job.text), 0
		job.ok = parseChunk(&c, &count, job.part) == nil
		job.lines = count
	})
}

// parseChunk gives p the rest of c, and counts the lines in number.
func parseChunk[P lineParser[P]](c *chunk, number *int, p P) error {
	for c.at < len(c.text) {
		length, count := p.addPlainLines(c.text[c.at:])
		c.at, *number = c.at+length, *number+count
		if text, ok := c.next(); ok {
			*number++
			if err := p.addLine(text, *number); err != nil {
				return err
			}
		}
	}
	return nil
}
