package call

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
)

// signStage signs the body of an ingest request. It signs on every attempt, because the supersede
// stage may have changed the body since the last one.
type signStage struct {
	next stage
	key  []byte // from WithSigningKey; if it is empty, nothing is signed
}

func (s *signStage) do(ctx context.Context, at *attempt) result {
	if len(s.key) > 0 {
		at.out.SetHeader("X-LinkHarbor-Signature", s.signature(at.out.Body))
	}
	return s.next.do(ctx, at)
}

func (s *signStage) signature(body []byte) string {
	mac := hmac.New(sha256.New, s.key)
	mac.Write(body)
	return "sha256=" + hex.EncodeToString(mac.Sum(nil))
}
