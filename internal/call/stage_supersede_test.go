package call

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/internal/card"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

func TestAnEventIsSignedWithTheStateThatItCarries(t *testing.T) {
	var bodies []string
	signatures := map[string]bool{}
	server := stageFunc(func(_ context.Context, req *attempt) result {
		bodies = append(bodies, string(req.out.Body))
		signatures[req.out.Header.Get("X-LinkHarbor-Signature")] = true
		return answered(200, `{"ok":true}`)
	})

	order := new(card.Order)
	accept := func(*roundtrip.Reply) (card.Reply, error) { return card.Reply{}, nil }
	stage := supersedeStage{order: order, readReply: accept, next: &signStage{key: []byte("key"), next: server}}

	req := requestTo("POST")
	req.State = &card.Event{Number: order.GiveBySend([]byte(`"old"`)), Fields: card.NewFields("").With("event", "e")}
	require.NoError(t, stage.do(t.Context(), req).err)

	order.GiveBySet([]byte(`"new"`))
	require.NoError(t, stage.do(t.Context(), req).err)

	assert.Equal(t, []string{`{"event":"e","state":"old"}`, `{"event":"e","state":"new"}`}, bodies)
	assert.Len(t, signatures, 2)
	assert.True(t, order.Read().IsCurrent())
}
