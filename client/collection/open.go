package collection

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/linalgd/linalgd/client"
)

// Option configures an open collection. None is stored in its folder.
type Option func(*config)

type config struct {
	readOnly bool
	sharded  bool
	givesWay bool
	device   client.Device
	progress func(done, total int64)
	stats    func(client.Stats)
}

// ReadOnly has [Open] take no lock and write nothing. Any number of readers can share
// a folder with its writer, and see its writes after [Collection.Refresh].
func ReadOnly() Option { return func(c *config) { c.readOnly = true } }

// Sharded spreads the segments over the replicas, so that each holds a part and a search
// calls them all. Otherwise each holds the whole, and a search calls the least busy.
// The client's target must give the replicas' own addresses, not a proxy's.
func Sharded() Option { return func(c *config) { c.sharded = true } }

// On insists on a kind of device for searches, as [client.On] does.
func On(device client.Device) Option { return func(c *config) { c.device = device } }

// Background makes searches give way to other calls, as [client.Background] does.
func Background() Option { return func(c *config) { c.givesWay = true } }

// WithProgress calls report with the bytes that a write, a compaction, a verification or
// a search has moved. The total can change. One operation's reports never overlap.
func WithProgress(report func(done, total int64)) Option {
	return func(c *config) { c.progress = report }
}

// WithStats calls report after each call that a search makes, from any goroutine.
func WithStats(report func(client.Stats)) Option { return func(c *config) { c.stats = report } }

// New returns an empty collection that lives in this process's memory.
func New(c *client.Client, schema Schema, options ...Option) (*Collection, error) {
	return newCollection(c, &memory{files: map[string]memoryFile{}}, options).create(schema)
}

// Create makes an empty collection in a folder that is new or empty, and opens it for
// writing. If the folder has a collection already, the error is an [fs.ErrExist].
func Create(c *client.Client, dir string, schema Schema, options ...Option) (*Collection, error) {
	if err := schema.withDefaults().check(); err != nil {
		return nil, mistake{err}
	}
	if err := makeFolder(filepath.Clean(dir)); err != nil {
		return nil, err
	}
	coll, err := openFolder(c, dir, options, checkEmpty)
	if err != nil {
		return nil, err
	}
	return coll.create(schema)
}

// Open opens the collection in a folder, for writing unless it is [ReadOnly]. It reads no
// vectors and no ids, and calls no replica. If the folder has no collection, the error is
// an [fs.ErrNotExist]. Here and in [New] and [Create], only searches need c, which may be nil.
func Open(c *client.Client, dir string, options ...Option) (*Collection, error) {
	coll, err := openFolder(c, dir, options, func(d disk) error {
		_, _, err := readManifest(d)
		return err
	})
	if err != nil {
		return nil, err
	}
	return coll.open()
}

func newCollection(c *client.Client, d disk, options []Option) *Collection {
	coll := &Collection{client: c, disk: d, turn: make(chan struct{}, 1), unlock: func() error { return nil }}
	for _, option := range options {
		option(&coll.config)
	}
	return coll
}

// openFolder takes the writer's lock, which the system frees if the process dies. A folder
// must pass check first, so that no lock file is left in one that is not ours, and again
// under the lock.
func openFolder(c *client.Client, dir string, options []Option, check func(disk) error) (*Collection, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	coll := newCollection(c, folder{root}, options)
	if err = check(coll.disk); err == nil && !coll.readOnly {
		lock, locked := flock.New(coll.disk.path(lockName), flock.SetPermissions(0o666)), false
		if locked, err = lock.TryLock(); locked {
			coll.unlock, err = lock.Unlock, check(coll.disk)
		} else if err == nil {
			err = fmt.Errorf("%s: %w", dir, ErrLocked)
		}
	}
	return coll.orAbandon(err)
}

// orAbandon ends the opening of a collection.
func (c *Collection) orAbandon(err error) (*Collection, error) {
	if err != nil {
		return nil, errors.Join(err, c.disk.Close(), c.unlock())
	}
	return c, nil
}

// makeFolder makes a folder and its parents, so that they survive a power cut.
func makeFolder(dir string) error {
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return syncFolder(os.Open(parent))
}

// checkEmpty refuses segments that have lost their manifest too, since a writer would remove them.
func checkEmpty(d disk) error {
	names, err := d.list()
	if slices.Contains(names, manifestName) {
		return fmt.Errorf("%s: %w", d.path(manifestName), fs.ErrExist)
	}
	for _, name := range names {
		if name != lockName && name != nextManifestName && name != "lost+found" && !strings.HasPrefix(name, ".") {
			return fmt.Errorf("%s has no %s and is not empty: it holds %q", d.path(""), manifestName, name)
		}
	}
	return err
}

func (c *Collection) create(schema Schema) (*Collection, error) {
	schema = schema.withDefaults()
	if err := schema.check(); err != nil {
		return c.orAbandon(mistake{err})
	}
	c.current = &snapshot{manifest: newManifest(schema), space: space{Schema: schema}}
	return c.orAbandon(c.write(context.Background(), func() error { return c.change(func(*snapshot) error { return nil }) }))
}

func (c *Collection) open() (_ *Collection, err error) {
	if c.current, err = load(c.disk, nil); err == nil && !c.readOnly {
		_ = c.flush() // the last writer may have been killed before it could; the next write tries again
	}
	return c.orAbandon(err)
}
