package call

import (
	"github.com/linkharbor/linkharbor/internal/ending"
	"github.com/linkharbor/linkharbor/internal/job"
	"github.com/linkharbor/linkharbor/internal/retry"
)

// This file is what the retry stage tells a bulk job, and learns from it.

// recallFromJob has a call of a job go on from the failures of its item's earlier calls.
func (a *attempts) recallFromJob() {
	if a.call.item == nil {
		return
	}

	earlier := a.call.item.Memory().Failures(a.call.route.Endpoint())
	a.next.gateCall.FirstFailure = earlier.First
	a.throttles = earlier.Throttles
	a.setupFailedAt = earlier.SetupSince
}

// reportToJob tells a job how its call has ended.
func (a *attempts) reportToJob() {
	item := a.call.item
	if item == nil {
		return
	}

	last := &a.history.last
	isStillFailing := !showsServiceUp(last) || last.Class == retry.Throttled

	var failures job.Failures
	if isStillFailing {
		failures = job.Failures{First: a.next.gateCall.FirstFailure, Throttles: a.throttles, SetupSince: a.setupFailedAt}
	}
	item.Memory().SetFailures(a.call.route.Endpoint(), failures)

	failedByOwnFault := last.answer != nil && last.fault == ending.Request
	gotThrough := last.err == nil || failedByOwnFault
	if gotThrough && a.call.patience.HasAskedJob() {
		item.GotThrough()
	}
}
