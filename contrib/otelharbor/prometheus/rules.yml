# Alert rules for the metrics of otelharbor. Test: promtool test rules rules_test.yml
groups:
  - name: linkharbor
    rules:
      # The average keeps one quiet minute from starting the ten minutes again. A minute whose use
      # is not known has no value, so most of the minutes must have one.
      - alert: LinkHarborNearLimit
        expr: |
          avg_over_time(linkharbor_rate_last_minute_used[5m]) / linkharbor_rate_limit > 0.8
            and count_over_time(linkharbor_rate_last_minute_used[5m]) / count_over_time(linkharbor_rate_limit[5m]) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The workspace has used over 80% of the minute's limit for ten minutes."}

      # predict_linear takes one horizon for all series. Accounts reset at the same time.
      - alert: LinkHarborQuotaWillRunOut
        expr: |
          predict_linear(linkharbor_daily_room[1h], scalar(max(linkharbor_daily_reset_time_seconds) - time())) < 0
            and linkharbor_daily_reset_time_seconds > time()
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "At this pace the free daily quota runs out before its reset."}

      - alert: LinkHarborQuotaLow
        expr: |
          linkharbor_daily_room / linkharbor_daily_limit < 0.1
            unless linkharbor_daily_reset_time_seconds < time()
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Under a tenth of the free daily quota is left."}

      - alert: LinkHarborCreditsLow
        expr: linkharbor_credits_remaining < 1 and max_over_time(linkharbor_credits_remaining[1d]) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The prepaid balance is below 1.00."}

      - alert: LinkHarborIPSlotsFull
        expr: linkharbor_key_ips_used >= linkharbor_key_ips_limit
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "One more source address would block the key."}

      # Other HTTP clients report under the same name. Not every exporter adds otel_scope_name, so they
      # are also told apart by url_scheme, which otelhttp adds and otelharbor does not.
      #
      # A series is born with its first 429s, and increase() does not see those. It counts as new only
      # if it had no sample for a whole day, since a failed scrape also leaves a gap.
      - alert: LinkHarborRefused
        expr: |
          increase(http_client_request_duration_seconds_count{
              http_response_status_code="429", otel_scope_name=~"(.*/otelharbor)?", url_scheme=""}[10m]) > 10
            or sum without (__name__) (
              http_client_request_duration_seconds_count{
                  http_response_status_code="429", otel_scope_name=~"(.*/otelharbor)?", url_scheme=""} > 10
                unless last_over_time(http_client_request_duration_seconds_count{http_response_status_code="429"}[1d] offset 10m))
            or increase(linkharbor_token_exchanges_total{error_type="429"}[10m]) > 0
            or sum without (__name__) (
              linkharbor_token_exchanges_total{error_type="429"}
                unless last_over_time(linkharbor_token_exchanges_total{error_type="429"}[1d] offset 10m))
        labels: {severity: warning}
        annotations: {summary: "Over ten requests, or a token exchange, got a 429 in ten minutes."}

      - alert: LinkHarborOutage
        expr: linkharbor_alert_active{kind="outage"} == 1
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "The service is down, and calls are waiting for it or failing."}

      - alert: LinkHarborKeyRefused
        expr: linkharbor_alert_active{kind="key_refused"} == 1
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "The service refuses the key."}

      - alert: LinkHarborKeyLocked
        expr: linkharbor_alert_active{kind="key_locked"} == 1
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "Wrong keys have locked this address, and the client can get no token."}

      - alert: LinkHarborSharedBudgetDown
        expr: linkharbor_alert_active{kind="shared_budget_down"} == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The client cannot use the shared budget, and paces itself."}
