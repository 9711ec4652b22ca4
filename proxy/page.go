package proxy

// This file serves GET /-/, the page for a person. Anyone who can reach the proxy can read it. So it
// shows numbers and its own words only, and never an error's text, which may hold a path.

import (
	_ "embed" // for the template
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor"
)

//go:embed page.html
var pageSource string

var pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{"count": withCommas}).Parse(pageSource))

// page is all that the template shows.
type page struct {
	Status status

	// Rate is nil until a reply has shown this minute's budget.
	Rate     *gauge
	Queued   int
	InFlight int

	Chart    chart
	Accounts []account

	Now     string
	Started string
}

// status is the health in one sentence. Its Level is a class of the style sheet.
type status struct {
	Level    string
	Sentence string
}

const (
	levelWell    = "well"
	levelBusy    = "busy"
	levelTrouble = "trouble"
)

// gauge is how much of a limit is used.
type gauge struct {
	Used  int
	Limit int
}

// Percent is the length of the gauge's bar.
func (g gauge) Percent() int {
	return min(max(100*g.Used/max(g.Limit, 1), 0), 100)
}

// account holds the quotas that some servers send for a key. Each is nil if the server does not.
type account struct {
	Key      int // 0 if the proxy has only one
	Daily    *gauge
	ResetsAt string
	Credits  *linkharbor.Credits
	IPSlots  *gauge
}

func (h *Handler) servePage(w http.ResponseWriter) {
	report := h.report()
	minutes, presentEnd := h.minutes.recent()

	view := page{
		Status:   statusOf(report),
		Queued:   report.Health.Queued,
		InFlight: report.Health.InFlight,
		Chart:    newChart(minutes, presentEnd, h.started),
		Accounts: accountsOf(report.Keys),
		Now:      time.Now().UTC().Format(time.TimeOnly),
		Started:  h.started.UTC().Format("2 Jan, 15:04"),
	}

	// Once its minute has ended, a quota has no ResetAt and reads as unspent. Other programs may well be
	// using the new minute, so it is left out.
	if rate := report.Quota.Rate; rate != nil && !rate.ResetAt.IsZero() {
		view.Rate = &gauge{Used: rate.Limit - rate.Remaining, Limit: rate.Limit}
	}

	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; img-src data:")
	w.Header().Set("Cache-Control", "no-store")

	// If this fails, the reader has gone.
	_ = pageTemplate.Execute(w, view)
}

// statusOf picks what a person most needs to know.
func statusOf(report healthReport) status {
	health := report.Health
	if health.Err != nil {
		return status{levelTrouble, troubleSentence(health, len(report.Keys))}
	}

	var refused []string
	for _, key := range report.Keys {
		if isAboutKey(key.Health.Err) {
			refused = append(refused, fmt.Sprint("key ", key.Number))
		}
	}

	waitsForReplies := health.WaitingFor == linkharbor.WaitInFlight || health.WaitingFor == linkharbor.WaitProbe

	switch {
	case len(refused) > 0:
		return status{levelTrouble, "The service refuses " + strings.Join(refused, " and ") + ", but no other."}
	case isDayUsedUp(report.Quota):
		return status{levelTrouble, "The daily quota is used up, and there are no credits."}
	case health.Queued > 0 && (waitsForReplies || isWaitForService(health.WaitingFor)):
		return status{levelBusy, callsWaiting(health.Queued) + " for the service to answer."}
	case health.Queued > 0:
		return status{levelBusy, "The budget is tight, and " + callsWaiting(health.Queued) + " for it."}
	case health.LastAnswer.IsZero():
		return status{levelWell, "The proxy is ready for its first call."}
	default:
		return status{levelWell, "All is well, and no call is waiting."}
	}
}

// troubleSentence says why health has an error.
func troubleSentence(health linkharbor.Health, keys int) string {
	trouble := publicWords(health.Err, keys)

	if health.Queued > 0 && errors.Is(health.Err, linkharbor.ErrUnavailable) {
		return trouble + ", and " + callsWaiting(health.Queued) + " for it."
	}
	return trouble + "."
}

func isDayUsedUp(quota linkharbor.QuotaSnapshot) bool {
	hasCredits := quota.Credits != nil && quota.Credits.Cmp(linkharbor.Credits{}) > 0
	return quota.Daily != nil && usedToday(quota.Daily) >= quota.Daily.Limit && !hasCredits
}

// usedToday counts what the whole network has used, since that draws on the same quota.
func usedToday(daily *linkharbor.DailyQuota) int {
	if daily.NetworkUsed == nil {
		return daily.Used
	}
	return max(daily.Used, *daily.NetworkUsed)
}

func callsWaiting(n int) string {
	if n == 1 {
		return "1 call is waiting"
	}
	return withCommas(n) + " calls are waiting"
}

// accountsOf returns an account for each key that the server has sent such quotas for.
func accountsOf(keys []keyReport) []account {
	var accounts []account
	for _, key := range keys {
		quota := key.Quota
		if quota.Daily == nil && quota.Credits == nil && quota.KeyIPs == nil {
			continue
		}

		a := account{Credits: quota.Credits}
		if len(keys) > 1 {
			a.Key = key.Number
		}
		if quota.Daily != nil {
			a.Daily = &gauge{Used: usedToday(quota.Daily), Limit: quota.Daily.Limit}
		}
		if quota.Daily != nil && !quota.Daily.ResetAt.IsZero() {
			a.ResetsAt = clockTime(quota.Daily.ResetAt)
		}
		if quota.KeyIPs != nil {
			a.IPSlots = &gauge{Used: quota.KeyIPs.Used, Limit: quota.KeyIPs.Limit}
		}

		accounts = append(accounts, a)
	}
	return accounts
}

func clockTime(t time.Time) string {
	return t.UTC().Format("15:04")
}

// withCommas writes a count with commas between the thousands.
func withCommas(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", withCommas(n/1000), n%1000)
}
