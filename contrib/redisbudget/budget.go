// Package redisbudget lets many processes use one workspace's budget, and the same
// tokens, through Redis. It is for fleets of dozens of busy clients or more. A few clients
// take turns well enough by the quota headers alone.
//
//	client, err := linkharbor.NewClient(
//		linkharbor.WithSharedBudget(redisbudget.New(rdb, "my-workspace")),
//		linkharbor.WithTokenStore(redisbudget.TokenStore(rdb)),
//	)
//
// # How it works
//
// Before each request, a client asks Redis for a ticket. One Lua script, claim.lua, counts
// the tickets of each minute of the service's clock. While over half the limit is free, it
// gives them at once. After that it gives each client a turn, which is a time to ask
// again, and spreads the turns evenly over the rest of the minute. Clients also tell the
// script what their replies showed, so one client's 429 holds back all of them, and room
// is left for programs outside the fleet. The daily quota is not counted in Redis.
//
// If Redis is down or slow, no call fails. Each client paces itself, and raises
// [linkharbor.AlertSharedBudgetDown] until Redis works again.
//
// A turn is a time to ask again, and not permission to send. So a lone call beside a busy fleet takes two
// round trips to Redis, but a client that waits hears of another's 429 before it sends. When several clients
// queue, every minute is spread evenly. So a job that ends with half a minute's limit to send takes half a
// minute for it.
//
// If a reply from Redis is lost, go-redis runs the script again. That wastes one request of the
// minute, and never causes a 429. MaxRetries: -1 in its options prevents it.
//
// Every key starts with "linkharbor:v1:" and expires by itself. The script takes no lock,
// so a process that is killed holds up no other. It works on a Redis Cluster too.
//
// If Redis has an ACL, the budget needs EVALSHA, EVAL, HGETALL, HSET, PEXPIRE and DEL on
// those keys, and the token store needs GET and SET. On a cluster, go-redis also needs
// CLUSTER SLOTS, COMMAND and ASKING.
package redisbudget

import (
	"context"
	_ "embed" // for claim.lua
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/linkharbor/linkharbor"
)

// keyPrefix starts every key. Its "v1" is the version of the stored format.
const keyPrefix = "linkharbor:v1:"

// scriptCommands lists the commands that claim.lua runs.
const scriptCommands = "HGETALL, HSET, PEXPIRE and DEL"

//go:embed claim.lua
var claimSource string

// budget implements linkharbor.SharedBudget. It only carries claims to claim.lua and
// grants back. All decisions are made in that script.
type budget struct {
	rdb       redis.UniversalClient
	workspace string // as it appears in keys
	script    *redis.Script
}

// New returns the budget of one workspace, for [linkharbor.WithSharedBudget]. It does no
// I/O, and never closes rdb.
//
// The workspace's name is yours to choose. Clients use the same budget if they give the
// same name, whatever its case and any spaces around it.
//
// If rdb is nil or the name is blank, [linkharbor.NewClient] returns an error.
func New(rdb redis.UniversalClient, workspace string) linkharbor.SharedBudget {
	name := strings.ToLower(strings.TrimSpace(workspace))

	return &budget{
		rdb: rdb,
		// Escaping keeps a brace or a colon in the name from changing the layout of a key.
		workspace: url.QueryEscape(name),
		script:    redis.NewScript(claimSource),
	}
}

// Validate reports a mistake in the arguments of New.
func (b *budget) Validate() error {
	if isNil(b.rdb) || b.workspace == "" {
		return errors.New("redisbudget: New needs a Redis client and a workspace name")
	}
	return nil
}

// Claim runs claim.lua once. The script counts any ticket or turn that it gives.
func (b *budget) Claim(ctx context.Context, claim linkharbor.BudgetClaim) (linkharbor.BudgetGrant, error) {
	reply, err := b.script.Run(ctx, b.rdb, b.keysFor(claim), claimArgs(claim)...).Int64Slice()
	if err != nil {
		return linkharbor.BudgetGrant{}, explain(err)
	}
	return parseGrant(reply)
}

// explain returns the error for a claim that Redis failed with err. For a denial by the ACL it
// says what to allow.
func explain(err error) error {
	if !isDenial(err) {
		return fmt.Errorf("redisbudget: %w", err)
	}
	return fmt.Errorf("redisbudget: denied by the ACL of Redis; allow %s: %w", whatToAllow(err), err)
}

// deniedCommand finds the command in a denial. It may be one of go-redis's own, as on a cluster.
var deniedCommand = regexp.MustCompile(`no permissions to run the '([^']+)' command`)

// whatToAllow returns what the ACL lacks, as far as the denial shows.
func whatToAllow(denial error) string {
	text := denial.Error()

	if match := deniedCommand.FindStringSubmatch(text); match != nil {
		return "the command with +" + match[1]
	}
	if strings.Contains(text, "permissions to access") {
		return "the keys with ~" + keyPrefix + "*"
	}

	// Redis 7.0 does not say which command a script was denied.
	return "each of " + scriptCommands + " on the keys " + keyPrefix + "*"
}

// isDenial reports whether err comes from the ACL. Inside a script, its words depend on the
// version of Redis.
func isDenial(err error) bool {
	text := err.Error()

	return strings.Contains(text, "NOPERM") ||
		strings.Contains(text, "The user executing the script can't") ||
		strings.Contains(text, "ACL failure in script")
}

// keysFor returns the script's KEYS: those of the bucket, of this minute and of the next.
func (b *budget) keysFor(claim linkharbor.BudgetClaim) []string {
	// A cluster runs a script only if all its keys are in one slot. It picks the slot by
	// what is between the braces.
	bucketKey := keyPrefix + "{" + b.workspace + "}:" + url.QueryEscape(claim.Bucket)
	minute := claim.Now.Unix() / 60

	return []string{
		bucketKey,
		bucketKey + ":" + strconv.FormatInt(minute, 10),
		bucketKey + ":" + strconv.FormatInt(minute+1, 10),
	}
}

// claimArgs returns the script's ARGV, in the order in which the script reads them.
// go-redis takes them as a []any, and sends a bool as 1 or 0.
func claimArgs(claim linkharbor.BudgetClaim) []any {
	return []any{
		unixMillis(claim.Now),
		claim.Limit,
		claim.Reserve,
		claim.ReportOnly,
		claim.SkipQueue,
		unixMillis(claim.Turn),
		unixMillis(claim.SeenAt),
		claim.SeenTicket,
		claim.SeenRemaining,
		unixMillis(claim.HoldUntil),
	}
}

// parseGrant reads the four numbers that the script returns.
func parseGrant(reply []int64) (linkharbor.BudgetGrant, error) {
	if len(reply) != 4 {
		err := fmt.Errorf("redisbudget: the script returned %d values in place of 4", len(reply))
		return linkharbor.BudgetGrant{}, err
	}

	return linkharbor.BudgetGrant{
		Ticket: int(reply[0]),
		Room:   int(reply[1]),
		Next:   fromUnixMillis(reply[2]),
		Booked: reply[3] == 1,
	}, nil
}

// unixMillis returns t as the script takes it. There, 0 stands for a time that is not set.
func unixMillis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// fromUnixMillis is the reverse of unixMillis.
func fromUnixMillis(millis int64) time.Time {
	if millis <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}

// isNil reports whether rdb is nil, or holds a nil pointer such as a nil *redis.Client.
// The latter is not equal to nil, but would panic on its first use.
func isNil(rdb redis.UniversalClient) bool {
	if rdb == nil {
		return true
	}

	value := reflect.ValueOf(rdb)
	return value.Kind() == reflect.Pointer && value.IsNil()
}
