package linkharbor

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/internal/card"
)

func TestAnEventIsSignedWithTheStateThatItCarries(t *testing.T) {
	var bodies []string
	signatures := map[string]bool{}
	server := stageFunc(func(_ context.Context, req *request) result {
		bodies = append(bodies, string(req.http.Body))
		signatures[req.http.Header.Get("X-LinkHarbor-Signature")] = true
		return answered(200, `{"ok":true}`)
	})

	order := new(card.Order)
	stage := supersedeStage{order: order, next: &signStage{key: []byte("key"), next: server}}

	req := requestTo("POST")
	req.state = &card.Event{Number: order.GiveBySend([]byte(`"old"`)), Fields: Event{Name: "e"}.fields()}
	require.NoError(t, stage.do(t.Context(), req).err)

	order.GiveBySet([]byte(`"new"`))
	require.NoError(t, stage.do(t.Context(), req).err)

	assert.Equal(t, []string{`{"event":"e","state":"old"}`, `{"event":"e","state":"new"}`}, bodies)
	assert.Len(t, signatures, 2)
	assert.True(t, order.Read().IsCurrent())
}
