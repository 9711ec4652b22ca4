package token

import (
	"context"
	"encoding/json"
	"log/slog"
	"time"

	"github.com/linkharbor/linkharbor/internal/timebox"
	"github.com/linkharbor/linkharbor/internal/wire"
)

const (
	storeFormat   = 1
	storeTimeout  = 500 * time.Millisecond
	maxTokenBytes = 16 << 10 // no server takes a longer header
	pruneAfter    = 24 * time.Hour
)

// Store is the root package's TokenStore, where it is documented.
type Store interface {
	Load(ctx context.Context, key string) ([]byte, error)
	Save(ctx context.Context, key string, value []byte, ttl time.Duration) error
}

// folder is a Store on this machine, which has locks and forgets nothing by itself.
type folder interface {
	Lock(ctx context.Context, key string) (unlock func(), err error)
	Prune(spent func(value []byte) bool)
}

// entry is the stored format, which later releases must go on reading.
type entry struct {
	Version   int       `json:"v"`
	Token     string    `json:"token,omitempty"`
	RefreshAt time.Time `json:"refresh_at,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	Refusal   *Refusal  `json:"refusal,omitempty"`
}

func (e entry) token() *Token {
	if e.Token == "" || len(e.Token) > maxTokenBytes || wire.HasControl(e.Token) {
		return nil
	}
	return &Token{Header: "Bearer " + e.Token, refreshAt: e.RefreshAt, expiresAt: e.ExpiresAt}
}

func (e entry) failure() *Setback {
	if e.Refusal == nil {
		return nil
	}
	return &Setback{Refusal: e.Refusal}
}

// entries turns whatever goes wrong with a Store into a missing entry.
type entries struct {
	store  Store // may be nil
	logger *slog.Logger
}

func (s entries) load(ctx context.Context, name string) entry {
	if s.store == nil {
		return entry{}
	}
	data, err := timebox.Run(ctx, storeTimeout, func(ctx context.Context) ([]byte, error) { return s.store.Load(ctx, name) })
	if err != nil {
		s.logger.WarnContext(ctx, "linkharbor: token store not read", "error", err)
	}
	var e entry
	if err != nil || json.Unmarshal(data, &e) != nil || e.Version != storeFormat {
		return entry{}
	}
	if r := e.Refusal; r != nil && (time.Until(r.Until) > wire.MaxWait || r.Status < 200 || r.Status < 400 && r.Code == "") {
		e.Refusal = nil // no client writes that
	}
	return e
}

func (s entries) save(ctx context.Context, name string, e entry, ttl time.Duration) {
	if s.store == nil {
		return
	}
	e.Version = storeFormat
	_, err := timebox.Run(ctx, storeTimeout, func(ctx context.Context) (struct{}, error) {
		data, err := json.Marshal(e)
		if err != nil {
			return struct{}{}, err
		}
		if err := s.store.Save(ctx, name, data, max(ttl, time.Second)); err != nil {
			return struct{}{}, err
		}
		if f, ok := s.store.(folder); ok {
			f.Prune(isLongExpired)
		}
		return struct{}{}, nil
	})
	if err != nil {
		s.logger.WarnContext(ctx, "linkharbor: token store not written", "error", err)
	}
}

// lock reports false if the store has no locks, or its holder outlasts patience.
func (s entries) lock(ctx context.Context, name string, patience time.Duration) (unlock func(), locked bool) {
	f, ok := s.store.(folder)
	if !ok {
		return func() {}, false
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	unlock, err := f.Lock(ctx, name)
	if err != nil {
		s.logger.WarnContext(ctx, "linkharbor: token store not locked", "error", err)
		return func() {}, false
	}
	return unlock, true
}

// isLongExpired leaves alone what it cannot read, which may be a later release's.
func isLongExpired(value []byte) bool {
	var e entry
	if json.Unmarshal(value, &e) != nil || e.Version != storeFormat {
		return false
	}
	return time.Since(e.ExpiresAt) > pruneAfter && (e.Refusal == nil || time.Since(e.Refusal.Until) > pruneAfter)
}
