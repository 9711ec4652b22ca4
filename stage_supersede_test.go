package linkharbor

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAStateIsSignedAsItIsSentAndLeftOutOnceOutdated(t *testing.T) {
	var bodies []string
	signatures := map[string]bool{}
	order := new(stateOrder)
	stage := supersedeStage{order: order, next: &signStage{key: []byte("key"), next: stageFunc(func(_ context.Context, req *request) result {
		bodies, signatures[req.http.Header.Get("X-LinkHarbor-Signature")] = append(bodies, string(req.http.Body)), true
		return answered(200, "")
	})}}
	event := func(name string) *request {
		req := requestTo("POST")
		req.http.Body, req.state = []byte(name+" with state"), &eventState{number: order.takeNumber(), bodyWithout: []byte(name)}
		return req
	}
	older, newer := event("older"), event("newer")
	for _, req := range []*request{older, newer, older, newer} {
		require.NoError(t, stage.do(t.Context(), req).err)
	}
	assert.Equal(t, []string{"older with state", "newer with state", "older", "newer with state"}, bodies)
	assert.Len(t, signatures, 3)
}
