package call

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/linkharbor/linkharbor/internal/retry"
)

func TestTheDecodeStageRepeatsOnlyJSONThatWasCutShort(t *testing.T) {
	for body, want := range map[string]struct {
		class retry.Kind
		fails bool
	}{`[1]`: {}, ``: {}, `[1,`: {retry.Transient, true}, `["a"]`: {retry.Final, true}, `oops`: {retry.Final, true}} {
		req := requestTo("GET")
		req.Decode = jsonDecoder{out: new([]int)}
		res := (&decodeStage{script(answered(200, body)), testErrors{}}).do(t.Context(), req)
		assert.Equal(t, want.class, res.Kind, body)
		assert.Equal(t, []bool{want.fails, want.fails}, []bool{res.err != nil, res.MayHaveRun}, body)
	}
}

func TestTheDecodeStageLeavesAFailureAlone(t *testing.T) {
	var out []int
	req, failure := requestTo("GET"), answered(404, `[1]`)
	req.Decode = jsonDecoder{out: &out}
	assert.Equal(t, failure, (&decodeStage{script(failure), testErrors{}}).do(t.Context(), req))
	assert.Nil(t, out)
}
