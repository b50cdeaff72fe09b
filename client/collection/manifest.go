package collection

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/linalgd/linalgd/internal/wire"
	"github.com/linalgd/linalgd/tensor"
)

// docs/search.md defines the format. Every later version must open what this one writes.
const (
	formatVersion = 1

	manifestName     = "manifest.json"
	nextManifestName = "manifest.json.new"
	lockName         = "lock"

	maxManifestBytes = 64 << 20
	maxSegments      = 4096 // each is an open file
)

// dataName matches the files that a manifest names, which alone are ever removed.
var dataName = regexp.MustCompile(`^(segment|deleted)-[0-9a-f]{16}\.safetensors$`)

// newName is random, so that no two files that a reader ever sees have one name.
func newName(kind string) string {
	var random [8]byte
	_, _ = rand.Read(random[:]) // it cannot fail
	return fmt.Sprintf("%s-%x.safetensors", kind, random)
}

// envelope is the manifest's file.
type envelope struct {
	Format     int             `json:"format"`
	SHA256     digest          `json:"sha256"` // of Collection, without white space
	Collection json.RawMessage `json:"collection"`
}

// manifest is one state of a collection.
type manifest struct {
	Generation   int64             `json:"generation"`
	Width        int               `json:"width"`
	Metric       Metric            `json:"metric"`
	DType        string            `json:"dtype"`
	Attributes   map[string]string `json:"attributes"`
	SegmentBytes int               `json:"segment_bytes"`
	GreatestID   int64             `json:"greatest_id"`      // ever written, or −1
	Centre       []float32         `json:"centre,omitempty"` // for L2
	Segments     []segmentEntry    `json:"segments"`
}

type segmentEntry struct {
	File      string            `json:"file"`
	Rows      int               `json:"rows"`
	FirstID   int64             `json:"first_id"`
	LastID    int64             `json:"last_id"`
	MaxLength float64           `json:"max_length,omitzero"` // of a vector, for Dot
	Digests   map[string]digest `json:"digests"`             // of each tensor that replicas hold
	Deleted   deletedEntry      `json:"deleted,omitzero"`
}

type deletedEntry struct {
	File   string `json:"file"`
	Rows   int    `json:"rows"`
	Digest digest `json:"digest"` // of the mask of the rows that are left
}

// digest is a SHA-256 sum, which JSON holds in hexadecimal.
type digest wire.Digest

func (d digest) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, d[:]), nil }

func (d *digest) UnmarshalText(text []byte) error {
	if len(text) != 2*len(d) {
		return fmt.Errorf("a digest has %d digits, not %d", len(text), 2*len(d))
	}
	_, err := hex.Decode(d[:], text)
	return err
}

func newManifest(s Schema) manifest {
	m := manifest{
		Width: s.Width, Metric: s.Metric, DType: s.DType.String(), Attributes: map[string]string{},
		SegmentBytes: s.SegmentBytes, GreatestID: -1,
	}
	for name, dtype := range s.Attributes {
		m.Attributes[name] = dtype.String()
	}
	return m
}

// schema leaves an unknown type as 0, which [Schema.check] refuses.
func (m *manifest) schema() Schema {
	s := Schema{Width: m.Width, Metric: m.Metric, Attributes: map[string]tensor.DType{}, SegmentBytes: m.SegmentBytes}
	s.DType, _ = tensor.ParseDType(m.DType)
	for name, dtype := range m.Attributes {
		s.Attributes[name], _ = tensor.ParseDType(dtype)
	}
	return s
}

func (m *manifest) encode() ([]byte, error) {
	body, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	text, err := json.MarshalIndent(envelope{formatVersion, sha256.Sum256(body), body}, "", " ")
	if len(m.Segments) > maxSegments || len(text) >= maxManifestBytes {
		return nil, invalidf("the collection would have %d segments and a manifest of %d bytes, and the limits are %d and %d",
			len(m.Segments), len(text), maxSegments, maxManifestBytes)
	}
	return append(text, '\n'), err
}

// readManifest also returns the manifest's sum, which tells one state from another.
func readManifest(d disk) (m manifest, sum digest, err error) {
	f, size, err := d.open(manifestName)
	if err != nil {
		return m, sum, fmt.Errorf("%s is not a collection: %w", d.path(""), err)
	}
	defer f.Close()
	if size > maxManifestBytes {
		return m, sum, damaged(d, manifestName, "it has %d bytes, and the limit is %d", size, maxManifestBytes)
	}
	text := make([]byte, size)
	if _, err := f.ReadAt(text, 0); err != nil && size > 0 {
		return m, sum, err
	}
	var version struct{ Format int }
	if json.Unmarshal(text, &version) == nil && version.Format > formatVersion {
		return m, sum, fmt.Errorf("%s has format %d, and this version reads only up to %d", d.path(manifestName), version.Format, formatVersion)
	}
	if sum, err = m.decode(text); err != nil {
		err = damaged(d, manifestName, "%v", err)
	}
	return m, sum, err
}

func (m *manifest) decode(text []byte) (digest, error) {
	var e envelope
	if err := json.Unmarshal(text, &e); err != nil {
		return e.SHA256, err
	}
	var body bytes.Buffer
	if json.Compact(&body, e.Collection) != nil || e.Format != formatVersion || e.SHA256 != sha256.Sum256(body.Bytes()) {
		return e.SHA256, errors.New("its checksum is wrong")
	}
	if err := json.Unmarshal(e.Collection, m); err != nil {
		return e.SHA256, err
	}
	return e.SHA256, m.check()
}

// check is for a manifest that another program wrote, since the checksum finds damage.
func (m *manifest) check() error {
	s := m.schema()
	if err := s.check(); err != nil {
		return err
	}
	if len(m.Segments) > maxSegments {
		return fmt.Errorf("it has %d segments, and the limit is %d", len(m.Segments), maxSegments)
	}
	if s.Metric == L2 && len(m.Segments) > 0 && len(m.Centre) != s.Width {
		return fmt.Errorf("the centre has %d elements, not %d", len(m.Centre), s.Width)
	}
	for _, e := range m.Segments {
		gone := e.Deleted
		if !dataName.MatchString(e.File) || gone.Rows < 0 || e.Rows <= gone.Rows || e.Rows > s.segmentRows() || gone.Rows > 0 && !dataName.MatchString(gone.File) {
			return fmt.Errorf("the entry of the segment %q is impossible", e.File)
		}
	}
	return nil
}
