package admission

import "sync/atomic"

// Account is one tenant's part of the memory: its calls and its resident tensors.
type Account struct {
	Weight float64 // above 0, and fixed
	held   atomic.Int64
}

// Add records bytes that the tenant has taken or, if negative, given back.
func (a *Account) Add(bytes int) { a.held.Add(int64(bytes)) }

// Held returns the tenant's bytes.
func (a *Account) Held() int { return int(a.held.Load()) }

// Load returns what the tenant would hold with extra more bytes, for its weight.
// Of two tenants, the one with the greater load is further over its share.
func (a *Account) Load(extra int) float64 { return float64(a.Held()+extra) / a.Weight }
