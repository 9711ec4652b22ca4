package bulk_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/bulk"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// scripted runs jobs on one journal. An item is a name, and after a colon a letter for each thing that it does:
//
//	p  a POST
//	s  a POST in a step
//	u  a PUT
//	l  a POST whose reply is lost
//	f  a POST that gets a 422
//	x  stop the job
type scripted struct {
	shop
	journalled
}

func newScripted(t *testing.T) *scripted {
	s := &scripted{shop: newShop(t), journalled: newJournalled(t)}
	s.Inject(
		fake.Fault{Path: "/v1/things/l", AfterHandling: true, Times: -1},
		fake.Fault{Path: "/v1/things/f", Status: 422, Times: -1},
	)
	return s
}

func (s *scripted) run(items string, opts ...bulk.Option) (*bulk.Report[string], error) {
	ctx, stop := context.WithCancel(s.t.Context())
	defer stop()

	return bulk.Run(ctx, s.client, strings.Fields(items), func(ctx context.Context, item string) (err error) {
		_, script, _ := strings.Cut(item, ":")

		for i, letter := range script {
			path := "/v1/things/" + string(letter)

			switch letter {
			case 'x':
				stop()
			case 'u':
				err = s.client.Do(ctx, "PUT", path, nil, nil)
			case 's':
				_, err = bulk.Step(ctx, fmt.Sprint("step ", i), func(ctx context.Context) (int, error) {
					return i, s.client.Do(ctx, "POST", path, nil, nil)
				})
			default:
				err = s.client.Do(ctx, "POST", path, nil, nil)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}, append(opts, bulk.Journal(s.path), bulk.Workers(1))...)
}

// expectRefusal runs the job, and checks that it neither sends nor records anything.
func (s *scripted) expectRefusal(items string, texts ...string) {
	s.t.Helper()
	requests, content := len(s.Requests()), s.content()

	report, err := s.run(items)

	for _, text := range texts {
		require.ErrorContains(s.t, err, text)
	}
	assert.Equal(s.t, strings.Fields(items), report.NotStarted)
	assert.Len(s.t, s.Requests(), requests)
	assert.Equal(s.t, content, s.content())
}

func (s *scripted) expectDone(items string, opts ...bulk.Option) {
	s.t.Helper()

	_, err := s.run(items, opts...)
	require.NoError(s.t, err)
}

func (s *scripted) useClient(key lh.Option) {
	client, err := s.Client(key)
	require.NoError(s.t, err)
	s.client = client
}

func (s *scripted) useKey(id string) {
	s.AddKey(id, "secret")
	s.useClient(lh.WithAPIKey(id, "secret"))
}

func TestWithoutAnIDAnItemThatHasWrittenCannotBeMended(t *testing.T) {
	for name, c := range map[string]struct{ first, second string }{
		"its second step failed":       {"a:s b:sf", "a:s b:ss"},
		"its second write failed":      {"a:p b:pf", "a:p b:pp"},
		"it is done":                   {"a:p b:p", "a:p B:p"},
		"it is unknown":                {"a:p b:l", "a:p b:p"},
		"it is one of two equal items": {"a:p a:p", "a:p A:p"},
		"it is the only item":          {"b:sf", "b:ss"},
	} {
		bubble(t, name, func(t *testing.T) {
			s := newScripted(t)
			_, _ = s.run(c.first)

			s.expectRefusal(c.second, "bulk.ID", "bulk.AllowEdits()")

			s.expectDone(c.second, bulk.AllowEdits())
			s.expectDone(c.second + " later:p")
		})
	}

	bubble(t, "it stays out for one run", func(t *testing.T) {
		s := newScripted(t)
		_, _ = s.run("a:s b:sf")
		s.expectDone("a:s")

		s.expectRefusal("a:s b:ss", "the first at index 1")
	})
	bubble(t, "it was allowed to go once, and has come back", func(t *testing.T) {
		s := newScripted(t)
		s.expectDone("a:p b:p")
		s.expectDone("a:p c:p", bulk.AllowEdits())

		report, err := s.run("a:p b:p c:p")
		require.NoError(t, err)
		assert.Equal(t, 3, report.Skipped)

		s.expectRefusal("a:p B:p c:p", "bulk.ID")
	})
	bubble(t, "its journal is of format 2", func(t *testing.T) {
		s := newScripted(t)
		s.overwrite(format2)

		s.expectRefusal("a mended a doubtful", "bulk.ID")
	})
}

func TestItemsMayChangeWhereNoWriteCanBeDoubled(t *testing.T) {
	byName := bulk.ID(func(item string) string { return item[:1] })

	for name, c := range map[string]struct {
		first, second string
		opts          []bulk.Option
	}{
		"items are added":                       {first: "a:p", second: "b:p a:p"},
		"items are removed":                     {first: "a:p b:sf c:l", second: "a:p"},
		"done items leave a job that stopped":   {first: "a:p b:px c:p d:p", second: "c:p d:p"},
		"an item that wrote nothing is mended":  {first: "a:p b:f", second: "a:p b:p"},
		"and it is the only one":                {first: "b:f", second: "b:p"},
		"an item that made only PUTs is mended": {first: "a:p b:uf c:u", second: "a:p b:up C:u"},
		"the job has an ID":                     {first: "a:s b:sf c:p", second: "a:s b:ss d:p", opts: []bulk.Option{byName}},
		"the job is Repeatable":                 {first: "a:p b:pf", second: "a:p b:pp", opts: []bulk.Option{bulk.Repeatable()}},
	} {
		bubble(t, name, func(t *testing.T) {
			s := newScripted(t)
			_, _ = s.run(c.first, c.opts...)

			s.expectDone(c.second, c.opts...)
		})
	}
}

func TestAJobWhoseIDsHaveAllChangedIsRefusedWithTheLikelyCause(t *testing.T) {
	byName := bulk.ID(func(item string) string { return strings.Split(item, ":")[0] })

	bubble(t, "they lose their zeros", func(t *testing.T) {
		s := newScripted(t)
		s.expectDone("01:p 02:p", byName)

		_, err := s.run("1:p 2:p", byName)
		require.ErrorContains(t, err, "saves 001 as 1")
	})
}

func TestAnotherKeyDoesNotHideAnEdit(t *testing.T) {
	bubble(t, "both are named", func(t *testing.T) {
		s := newScripted(t)
		s.expectDone("a:p b:p")

		s.useKey("rotated")
		s.expectRefusal("a:p B:p", "new ones have come", "See to the items first", "another API key")
	})
}

func TestAllowEditsDoesNotLetANewIDRunEveryItemAgain(t *testing.T) {
	bubble(t, "ID is added to a job that has begun", func(t *testing.T) {
		s := newScripted(t)
		s.expectDone("a:p b:p")
		before := s.Stats()

		_, err := s.run("a:p b:p", bulk.ID(strings.ToUpper), bulk.AllowEdits())

		require.ErrorContains(t, err, "their ID have changed")
		assert.Equal(t, before, s.Stats())
	})
}

func TestAJournalBelongsToOneKey(t *testing.T) {
	for name, items := range map[string]string{"done": "a:p", "only read": "a:", "half done": "a:sf", "unknown": "a:l"} {
		bubble(t, "another key is refused if an item is "+name, func(t *testing.T) {
			s := newScripted(t)
			_, _ = s.run(items)

			s.useKey("another-workspace")
			s.expectRefusal(items+" b:p", "another API key", "rotated, add bulk.AllowEdits()", "another workspace", "rehearsal")
			assert.NotContains(t, s.content(), fake.KeyID)
		})
	}

	bubble(t, "AllowEdits hands it to the new key", func(t *testing.T) {
		s := newScripted(t)
		s.useKey("old")
		s.expectDone("a:p")

		s.useKey("new")
		s.expectDone("a:p", bulk.AllowEdits())
		s.expectDone("a:p b:p")
		assert.Equal(t, 2, s.Stats().Calls)

		s.useKey("old")
		s.expectRefusal("a:p b:p", "another API key")
	})
	bubble(t, "a new secret and stray spaces make no other key", func(t *testing.T) {
		s := newScripted(t)
		s.expectDone("a:p")

		s.AddKey(fake.KeyID, "new")
		s.useClient(lh.WithCredentials(func(context.Context) (string, string, error) { return " " + fake.KeyID + "\n", "new", nil }))
		s.expectDone("a:p b:p")
	})
	bubble(t, "a mistyped key that did no work has no claim", func(t *testing.T) {
		s := newScripted(t)
		s.useClient(lh.WithAPIKey("mistyped", "secret"))
		_, err := s.run("a:p")
		require.ErrorIs(t, err, lh.ErrUnauthorized)

		s.useKey("right")
		s.expectDone("a:p")
	})
	bubble(t, "a bearer token counts as a key", func(t *testing.T) {
		s := newScripted(t)
		s.AddBearerToken("first-bearer")
		s.useClient(lh.WithBearerToken("first-bearer"))
		s.expectDone("a:p")
		assert.NotContains(t, s.content(), "first-bearer")

		s.useClient(lh.WithBearerToken("second-bearer"))
		s.expectRefusal("a:p", "another API key")
	})
	bubble(t, "one of an earlier format goes to the key that resumes it", func(t *testing.T) {
		s := newScripted(t)
		s.overwrite(format2)
		s.expectDone("a")

		s.useKey("another-workspace")
		s.expectRefusal("a", "another API key")
	})
}

func TestAKeyThatRotatesInMidRunIsTakenAlong(t *testing.T) {
	// rotate runs three items, and has the key rotate at the second. With dies, the third is never recorded.
	rotate := func(s *scripted, tokenEnds, dies bool) {
		var keyID atomic.Value
		keyID.Store("old")
		s.AddKey("old", "secret")
		s.AddKey("new", "secret")
		s.useClient(lh.WithCredentials(func(context.Context) (string, string, error) { return keyID.Load().(string), "secret", nil }))

		disk := new(slowDisk)
		_, _ = bulk.Run(s.t.Context(), s.client, []string{"a", "b", "c"}, func(ctx context.Context, item string) error {
			if item == "b" {
				keyID.Store("new")
			}
			if item == "b" && tokenEnds {
				s.ExpireTokens()
			}
			if item == "c" && dies {
				disk.fail()
			}
			return s.write(ctx, 1)
		}, bulk.Journal(s.path), bulk.Workers(1), disk.option())
	}

	for name, c := range map[string]struct{ tokenEnds, dies bool }{
		"the program dies later":         {tokenEnds: true, dies: true},
		"the old token outlasts the job": {},
	} {
		bubble(t, name, func(t *testing.T) {
			s := newScripted(t)
			rotate(s, c.tokenEnds, c.dies)

			s.useKey("new")
			s.expectDone("a b")

			s.useKey("another-workspace")
			s.expectRefusal("a b", "another API key")
		})
	}
}

func TestAJobWaitsForItsCredentials(t *testing.T) {
	errVault := errors.New("the vault is sealed")

	for downFor, wantErr := range map[time.Duration]error{time.Minute: nil, time.Hour: errVault} {
		bubble(t, downFor.String(), func(t *testing.T) {
			began := time.Now()
			server, client := fake.Start(t, lh.WithCredentials(func(context.Context) (string, string, error) {
				if time.Since(began) < downFor {
					return "", "", errVault
				}
				return fake.KeyID, fake.KeySecret, nil
			}))

			_, err := bulk.Run(t.Context(), client, upTo(1), func(ctx context.Context, _ int) error {
				_, err := client.ListPages(ctx)
				return err
			}, bulk.Journal(filepath.Join(t.TempDir(), "job")))

			require.ErrorIs(t, err, wantErr)
			assert.Equal(t, wantErr == nil, server.Stats().Calls == 1)
		})
	}
}
