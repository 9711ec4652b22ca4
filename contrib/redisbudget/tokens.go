package redisbudget

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/linkharbor/linkharbor"
)

const (
	tokenPrefix = keyPrefix + "token:"

	// commandLife is how long one command may take, with the setting up of its connection.
	commandLife = 2 * time.Second
)

// tokenStore implements linkharbor.TokenStore, with one Redis string for each entry.
// The client chooses the keys and the values, and the store does not look into them.
type tokenStore struct {
	rdb redis.UniversalClient
}

// TokenStore returns a store for [linkharbor.WithTokenStore] that keeps its entries in
// Redis. A client then uses a token that another has got, and does not try an API key that
// another has just seen refused or locked. TokenStore does no I/O, and never closes rdb.
//
// Whoever can read that Redis can use the tokens until they end. The key's secret is
// never stored.
//
// If rdb is nil, the result is nil, and [linkharbor.NewClient] returns an error for it.
func TokenStore(rdb redis.UniversalClient) linkharbor.TokenStore {
	if isNil(rdb) {
		return nil
	}
	return tokenStore{rdb: rdb}
}

// Load returns the value of key. A missing key gives nil and no error.
func (s tokenStore) Load(ctx context.Context, key string) ([]byte, error) {
	ctx, cancel := commandContext(ctx)
	defer cancel()

	value, err := s.rdb.Get(ctx, tokenPrefix+key).Bytes()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	}
	return value, err
}

// Save replaces the value of key. Redis drops it after ttl.
func (s tokenStore) Save(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	ctx, cancel := commandContext(ctx)
	defer cancel()

	return s.rdb.Set(ctx, tokenPrefix+key, value, ttl).Err()
}

// commandContext returns a context that outlasts ctx. The client waits only briefly for its
// store. With ContextTimeoutEnabled, go-redis would then drop a connection that it is still
// setting up, and would never get one to a distant Redis.
func commandContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), commandLife)
}
