// Package screens keeps the 8-bit copies that speed up searches of resident tensors.
// A copy is made in the background from memory that is free, and gives way as soon as
// anything else needs the room.
package screens

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/server/internal/admission"
	"github.com/linalgd/linalgd/server/internal/pool"
)

const (
	// firstSearches of a tensor show that it is worth a copy.
	firstSearches = 2
	// retrySearches must follow a copy that was dropped or did not fit. They take several
	// times as long as making one, so a server that is short of memory wastes little.
	retrySearches = 100
)

// Config is what a [Cache] works with.
type Config struct {
	Budget *admission.Budget
	Pool   *pool.Pool
	// Reserve is the bytes of the budget that a new copy must leave free for calls.
	Reserve int
	Count   func(screened, rescored int) // see [device.ScreenHost]
	Failed  func(error)                  // is told of a fault in making a copy
}

// Cache holds at most one copy for each resident tensor. It is safe for concurrent use.
type Cache struct {
	config Config
	turn   chan struct{} // lets one copy be made at a time

	mu       sync.Mutex
	tensors  map[uint64]*tensor
	clock    int // counts searches
	bytes    int // charged for all copies
	dropping int // the part of bytes that is freed as soon as its users finish
}

// tensor is what the cache knows of a resident tensor that has been searched.
type tensor struct {
	due     int // searches until a copy is made
	lastUse int
	copy    *Copy // or nil
}

// Copy is a screen and its memory. The goroutine that makes it counts as a user.
type Copy struct {
	Screen device.Screen // nil until it is made

	buffer  *pool.Buffer
	charge  int
	users   int
	dropped bool
	cancel  context.CancelFunc
	made    chan struct{} // closed once the tensor is no longer being read
}

// New returns an empty cache.
func New(config Config) *Cache {
	return &Cache{config: config, turn: make(chan struct{}, 1), tensors: map[uint64]*tensor{}}
}

// Acquire counts a search of a resident tensor, and returns its copy if that is ready.
// The caller must then [Cache.Release] it. The tensor must stay in memory until
// [Cache.Forget] has returned.
func (c *Cache) Acquire(d device.Screener, id uint64, matrix op.Operand) *Copy {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.tensors[id]
	if t == nil {
		t = &tensor{due: firstSearches}
		c.tensors[id] = t
	}
	c.clock++
	switch t.lastUse = c.clock; {
	case t.copy == nil:
		if t.due--; t.due == 0 {
			ctx, cancel := context.WithCancel(context.Background())
			t.copy = &Copy{users: 1, cancel: cancel, made: make(chan struct{})}
			go c.build(ctx, d, t.copy, matrix)
		}
	case t.copy.Screen != nil && !t.copy.dropped:
		t.copy.users++
		return t.copy
	case t.copy.dropped && t.copy.users == 0:
		t.copy, t.due = nil, retrySearches
	}
	return nil
}

// Release ends a use of a copy.
func (c *Cache) Release(used *Copy) {
	c.mu.Lock()
	defer c.mu.Unlock()
	used.users--
	c.freeIfUnused(used)
}

var errNoRoom = errors.New("no memory is free for the copy")

func (c *Cache) build(ctx context.Context, d device.Screener, fresh *Copy, matrix op.Operand) {
	var screen device.Screen
	var err error
	select {
	case c.turn <- struct{}{}:
		screen, err = d.NewScreen(ctx, matrix, device.ScreenHost{
			Allocate: func(bytes int) ([]byte, error) { return c.allocate(fresh, bytes) },
			Count:    c.config.Count,
		})
		<-c.turn
	case <-ctx.Done():
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, errNoRoom) {
		c.config.Failed(fmt.Errorf("copying %v to 8 bits: %w", matrix.Spec, err))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if fresh.Screen = screen; screen == nil || err != nil {
		c.drop(fresh)
	}
	fresh.users--
	c.freeIfUnused(fresh)
	close(fresh.made)
}

func (c *Cache) allocate(fresh *Copy, bytes int) ([]byte, error) {
	c.mu.Lock()
	budget, charge := c.config.Budget, pool.Size(bytes)
	room := !fresh.dropped && budget.Waiting() == 0 && budget.Free()-charge >= c.config.Reserve && budget.Take(charge)
	if room {
		fresh.charge, c.bytes = charge, c.bytes+charge
	}
	c.mu.Unlock()
	if !room {
		return nil, errNoRoom
	}
	var err error
	if fresh.buffer, err = c.config.Pool.Get(bytes); err != nil {
		return nil, err
	}
	return fresh.buffer.Data, nil
}

// drop takes a copy out of use. Its memory is freed when its users have finished.
func (c *Cache) drop(unwanted *Copy) {
	if !unwanted.dropped {
		unwanted.dropped, c.dropping = true, c.dropping+unwanted.charge
		unwanted.cancel()
		c.freeIfUnused(unwanted)
	}
}

func (c *Cache) freeIfUnused(unwanted *Copy) {
	if charge := unwanted.charge; unwanted.dropped && unwanted.users == 0 && charge > 0 {
		c.config.Pool.Put(unwanted.buffer)
		unwanted.Screen, unwanted.buffer, unwanted.charge = nil, nil, 0
		c.bytes, c.dropping = c.bytes-charge, c.dropping-charge
		c.config.Budget.Release(charge)
	}
}

// Shed drops copies, the least recently used first, until so many bytes of the budget
// are free or soon will be.
func (c *Cache) Shed(bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.bytes > c.dropping && c.config.Budget.Free()+c.dropping < bytes {
		var oldest *tensor
		for _, t := range c.tensors {
			if t.copy != nil && t.copy.charge > 0 && !t.copy.dropped && (oldest == nil || t.lastUse < oldest.lastUse) {
				oldest = t
			}
		}
		c.drop(oldest.copy)
	}
}

// Forget drops a tensor's copy, and returns once nothing reads the tensor to make one.
func (c *Cache) Forget(id uint64) {
	c.mu.Lock()
	t := c.tensors[id]
	delete(c.tensors, id)
	if t == nil || t.copy == nil {
		c.mu.Unlock()
		return
	}
	c.drop(t.copy)
	c.mu.Unlock()
	<-t.copy.made
}

// Usage returns the bytes charged for copies, and the part of them that is about to be freed.
func (c *Cache) Usage() (bytes, dropping int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bytes, c.dropping
}
