package redisbudget

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/linkharbor/linkharbor"
)

const tokenPrefix = keyPrefix + "token:"

type tokenStore struct{ rdb redis.UniversalClient }

// TokenStore keeps tokens, refusals and locks in Redis. Whoever can read that Redis
// can use the tokens until they end.
func TokenStore(rdb redis.UniversalClient) linkharbor.TokenStore {
	if isNil(rdb) {
		return nil // which WithTokenStore refuses
	}
	return tokenStore{rdb}
}

func (s tokenStore) Load(ctx context.Context, key string) ([]byte, error) {
	value, err := s.rdb.Get(ctx, tokenPrefix+key).Bytes()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	}
	return value, err
}

func (s tokenStore) Save(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	return s.rdb.Set(ctx, tokenPrefix+key, value, ttl).Err()
}
