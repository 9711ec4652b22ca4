// Package redisbudget lets many processes share one workspace's budget, and their
// tokens, through Redis.
//
//	client, err := linkharbor.NewClient(
//		linkharbor.WithSharedBudget(redisbudget.New(rdb, "my-workspace")),
//		linkharbor.WithTokenStore(redisbudget.TokenStore(rdb)),
//	)
//
// Every key starts with "linkharbor:v1:" and expires by itself. There are no locks.
package redisbudget

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/linkharbor/linkharbor"
)

const keyPrefix = "linkharbor:v1:"

//go:embed claim.lua
var claimSource string

type budget struct {
	rdb       redis.UniversalClient
	workspace string
	script    *redis.Script
}

// New returns the budget of a workspace. Its name is yours to choose: clients share
// a budget if they give the same one, case and surrounding spaces aside.
func New(rdb redis.UniversalClient, workspace string) linkharbor.SharedBudget {
	return &budget{rdb, url.QueryEscape(strings.ToLower(strings.TrimSpace(workspace))), redis.NewScript(claimSource)}
}

func (b *budget) Validate() error {
	if isNil(b.rdb) || b.workspace == "" {
		return errors.New("redisbudget: New needs a Redis client and a workspace name")
	}
	return nil
}

func (b *budget) Claim(ctx context.Context, c linkharbor.BudgetClaim) (linkharbor.BudgetGrant, error) {
	// The braces keep a workspace's keys in one slot of a cluster.
	bucket := keyPrefix + "{" + b.workspace + "}:" + url.QueryEscape(c.Bucket)
	minute := c.Now.Unix() / 60
	keys := []string{bucket, bucket + ":" + strconv.FormatInt(minute, 10), bucket + ":" + strconv.FormatInt(minute+1, 10)}
	reply, err := b.script.Run(ctx, b.rdb, keys, millis(c.Now), c.Limit, c.Reserve, c.ReportOnly, c.SkipQueue,
		millis(c.Turn), millis(c.SeenAt), c.SeenTicket, c.SeenRemaining, millis(c.HoldUntil)).Int64Slice()
	if err != nil {
		return linkharbor.BudgetGrant{}, fmt.Errorf("redisbudget: %w", err)
	}
	if len(reply) != 4 {
		return linkharbor.BudgetGrant{}, fmt.Errorf("redisbudget: the script returned %d values in place of 4", len(reply))
	}
	grant := linkharbor.BudgetGrant{Ticket: int(reply[0]), Room: int(reply[1]), Booked: reply[3] == 1}
	if reply[2] > 0 {
		grant.Next = time.UnixMilli(reply[2])
	}
	return grant, nil
}

// isNil also sees a nil *redis.Client, which would panic on its first use.
func isNil(rdb redis.UniversalClient) bool {
	v := reflect.ValueOf(rdb)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}

func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}
