package linkharbor

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"

	"github.com/linkharbor/linkharbor/internal/latest"
	"github.com/linkharbor/linkharbor/internal/retry"
)

// supersedeStage sends an ingest event without its state once a newer state has gone out.
type supersedeStage struct {
	next  stage
	order *latest.Order
}

func (s *supersedeStage) do(ctx context.Context, req *request) (res result) {
	card := req.card
	if card == nil {
		return s.next.do(ctx, req)
	}
	sent := s.order.Send(ctx, card.number, func(sending context.Context) {
		if res = s.next.do(sending, req); res.Class == retry.Transient && sending.Err() != nil && ctx.Err() == nil {
			res.Class = retry.Stale // a newer state ended it, which is no failure of the service
		}
	})
	switch {
	case sent:
		return res
	case ctx.Err() != nil:
		return result{err: fmt.Errorf("linkharbor: waiting for an earlier state to land: %w", ctx.Err())}
	}
	card.superseded, req.http.Body = true, card.eventAlone
	return s.next.do(ctx, req)
}

// signStage signs the body as it is sent.
type signStage struct {
	next stage
	key  []byte
}

func (s *signStage) do(ctx context.Context, req *request) result {
	if len(s.key) > 0 {
		mac := hmac.New(sha256.New, s.key)
		mac.Write(req.http.Body)
		req.setHeader("X-LinkHarbor-Signature", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	}
	return s.next.do(ctx, req)
}
