# Each test has a series that must fire, and others that must not.
rule_files: [rules.yml]
tests:
  - name: stays near the minute's limit
    interval: 1m
    input_series:
      - {series: 'linkharbor_rate_last_minute_used{job="busy", bucket="user"}', values: 0x9 540x30}
      - {series: 'linkharbor_rate_last_minute_used{job="busy but for a minute", bucket="user"}', values: 0x9 600x9 200 600x19}
      - {series: 'linkharbor_rate_last_minute_used{job="steady", bucket="user"}', values: 450x40}
      - {series: 'linkharbor_rate_last_minute_used{job="short job", bucket="user"}', values: 0x19 600x6 0x13}
      - {series: 'linkharbor_rate_last_minute_used{job="a burst now and then", bucket="user"}', values: 600 stale _x2 600 stale _x2 600 stale _x2 600 stale _x2 600 stale _x2 600 stale _x2 600 stale}
      - {series: 'linkharbor_rate_limit{job="a burst now and then", bucket="user"}', values: 600x40}
      - {series: 'linkharbor_rate_limit{job="busy", bucket="user"}', values: 600x40}
      - {series: 'linkharbor_rate_limit{job="busy but for a minute", bucket="user"}', values: 600x40}
      - {series: 'linkharbor_rate_limit{job="steady", bucket="user"}', values: 600x40}
      - {series: 'linkharbor_rate_limit{job="short job", bucket="user"}', values: 600x40}
    alert_rule_test:
      - {eval_time: 20m, alertname: LinkHarborNearLimit, exp_alerts: []}
      - eval_time: 26m
        alertname: LinkHarborNearLimit
        exp_alerts:
          - exp_labels: {severity: warning, job: busy, bucket: user}
            exp_annotations: {summary: "The workspace has used over 80% of the minute's limit for ten minutes."}
          - exp_labels: {severity: warning, job: busy but for a minute, bucket: user}
            exp_annotations: {summary: "The workspace has used over 80% of the minute's limit for ten minutes."}

  - name: will run out before the reset, ten hours in
    interval: 1m
    input_series:
      - {series: 'linkharbor_daily_room{job="fast"}', values: 2500-10x120}
      - {series: 'linkharbor_daily_room{job="slow"}', values: 2500-2x120}
      - {series: 'linkharbor_daily_room{job="idle since its reset"}', values: 2500-10x120}
      - {series: 'linkharbor_daily_reset_time_seconds{job="fast"}', values: 36000x120}
      - {series: 'linkharbor_daily_reset_time_seconds{job="slow"}', values: 36000x120}
      - {series: 'linkharbor_daily_reset_time_seconds{job="idle since its reset"}', values: 60x120}
    alert_rule_test:
      - {eval_time: 10m, alertname: LinkHarborQuotaWillRunOut, exp_alerts: []}
      - eval_time: 1h
        alertname: LinkHarborQuotaWillRunOut
        exp_alerts:
          - exp_labels: {severity: warning, job: fast}
            exp_annotations: {summary: "At this pace the free daily quota runs out before its reset."}

  - name: levels
    interval: 1m
    input_series:
      - {series: 'linkharbor_daily_room{job="bad"}', values: 200x20}
      - {series: 'linkharbor_daily_room{job="good"}', values: 300x20}
      - {series: 'linkharbor_daily_limit{job="bad"}', values: 2500x20}
      - {series: 'linkharbor_daily_limit{job="good"}', values: 2500x20}
      - {series: 'linkharbor_credits_remaining{job="bad"}', values: 0.5x20}
      - {series: 'linkharbor_credits_remaining{job="good"}', values: 4.2x20}
      - {series: 'linkharbor_credits_remaining{job="never had any"}', values: 0x20}
      - {series: 'linkharbor_key_ips_used{job="bad"}', values: 3x20}
      - {series: 'linkharbor_key_ips_used{job="good"}', values: 2x20}
      - {series: 'linkharbor_key_ips_limit{job="bad"}', values: 3x20}
      - {series: 'linkharbor_key_ips_limit{job="good"}', values: 3x20}
      - {series: 'linkharbor_alert_active{job="bad", kind="shared_budget_down"}', values: 1x20}
      - {series: 'linkharbor_alert_active{job="good", kind="shared_budget_down"}', values: 0x20}
      - {series: 'http_client_request_duration_seconds_count{http_response_status_code="429", otel_scope_name="x/otelharbor"}', values: 0+2x20}
      - {series: 'http_client_request_duration_seconds_count{http_response_status_code="429", otel_scope_name="another client"}', values: 0+2x20}
      - {series: 'http_client_request_duration_seconds_count{http_response_status_code="200", otel_scope_name="x/otelharbor"}', values: 0+500x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: LinkHarborQuotaLow
        exp_alerts:
          - exp_labels: {severity: warning, job: bad}
            exp_annotations: {summary: "Under a tenth of the free daily quota is left."}
      - eval_time: 15m
        alertname: LinkHarborCreditsLow
        exp_alerts:
          - exp_labels: {severity: warning, job: bad}
            exp_annotations: {summary: "The prepaid balance is below 1.00."}
      - eval_time: 15m
        alertname: LinkHarborIPSlotsFull
        exp_alerts:
          - exp_labels: {severity: warning, job: bad}
            exp_annotations: {summary: "One more source address would block the key."}
      - eval_time: 15m
        alertname: LinkHarborRefused
        exp_alerts:
          - exp_labels: {severity: warning, http_response_status_code: "429", otel_scope_name: x/otelharbor}
            exp_annotations: {summary: "Over ten requests, or a token exchange, got a 429 in ten minutes."}
      - eval_time: 15m
        alertname: LinkHarborSharedBudgetDown
        exp_alerts:
          - exp_labels: {severity: warning, job: bad, kind: shared_budget_down}
            exp_annotations: {summary: "The client cannot use the shared budget, and paces itself."}

  - name: the first 429s of a process, and an outage
    interval: 1m
    input_series:
      - {series: 'http_client_request_duration_seconds_count{job="burst", http_response_status_code="429", otel_scope_name="x/otelharbor"}', values: _x20 16x20}
      - {series: 'http_client_request_duration_seconds_count{job="few", http_response_status_code="429", otel_scope_name="x/otelharbor"}', values: _x20 2x20}
      - {series: 'linkharbor_token_exchanges_total{job="refused", error_type="429"}', values: _x20 1x20}
      - {series: 'linkharbor_token_exchanges_total{job="served"}', values: _x20 1x20}
      - {series: 'linkharbor_alert_active{job="bad", kind="outage"}', values: 1x20}
      - {series: 'linkharbor_alert_active{job="good", kind="outage"}', values: 0x20}
    alert_rule_test:
      - eval_time: 22m
        alertname: LinkHarborRefused
        exp_alerts:
          - exp_labels: {severity: warning, job: burst, http_response_status_code: "429", otel_scope_name: x/otelharbor}
            exp_annotations: {summary: "Over ten requests, or a token exchange, got a 429 in ten minutes."}
          - exp_labels: {severity: warning, job: refused, error_type: "429"}
            exp_annotations: {summary: "Over ten requests, or a token exchange, got a 429 in ten minutes."}
      - {eval_time: 35m, alertname: LinkHarborRefused, exp_alerts: []}
      - eval_time: 5m
        alertname: LinkHarborOutage
        exp_alerts:
          - exp_labels: {severity: warning, job: bad, kind: outage}
            exp_annotations: {summary: "The service is down, and calls are waiting for it or failing."}

  - name: the key stays refused
    interval: 1m
    input_series:
      - {series: 'linkharbor_alert_active{job="revoked", kind="key_refused"}', values: 0 1x9}
      - {series: 'linkharbor_alert_active{job="rotated", kind="key_refused"}', values: 0x4 1 0x4}
    alert_rule_test:
      - eval_time: 5m
        alertname: LinkHarborKeyRefused
        exp_alerts:
          - exp_labels: {severity: warning, job: revoked, kind: key_refused}
            exp_annotations: {summary: "The service refuses the key."}

  - name: the address is locked
    interval: 1m
    input_series:
      - {series: 'linkharbor_alert_active{job="locked", kind="key_locked"}', values: 0 1x9}
      - {series: 'linkharbor_alert_active{job="free again", kind="key_locked"}', values: 1x3 0x6}
    alert_rule_test:
      - {eval_time: 5m, alertname: LinkHarborKeyRefused, exp_alerts: []}
      - eval_time: 5m
        alertname: LinkHarborKeyLocked
        exp_alerts:
          - exp_labels: {severity: warning, job: locked, kind: key_locked}
            exp_annotations: {summary: "Wrong keys have locked this address, and the client can get no token."}

  - name: 429s from an exporter that adds no scope
    interval: 1m
    input_series:
      - {series: 'http_client_request_duration_seconds_count{job="steady", http_response_status_code="429"}', values: 0+2x30}
      - {series: 'http_client_request_duration_seconds_count{job="burst", http_response_status_code="429"}', values: _x20 16x10}
      - {series: 'http_client_request_duration_seconds_count{job="another client", http_response_status_code="429", url_scheme="https"}', values: _x20 16+9x10}
    alert_rule_test:
      - eval_time: 25m
        alertname: LinkHarborRefused
        exp_alerts:
          - exp_labels: {severity: warning, job: steady, http_response_status_code: "429"}
            exp_annotations: {summary: "Over ten requests, or a token exchange, got a 429 in ten minutes."}
          - exp_labels: {severity: warning, job: burst, http_response_status_code: "429"}
            exp_annotations: {summary: "Over ten requests, or a token exchange, got a 429 in ten minutes."}

  - name: old 429s, and failed scrapes
    interval: 1m
    input_series:
      - {series: 'http_client_request_duration_seconds_count{job="one", http_response_status_code="429", otel_scope_name="x/otelharbor"}', values: 50x29 stale 50x30}
      - {series: 'http_client_request_duration_seconds_count{job="many", http_response_status_code="429"}', values: 50x19 stale _x14 50x25}
      - {series: 'linkharbor_token_exchanges_total{job="one", error_type="429"}', values: 1x29 stale 1x30}
    alert_rule_test:
      - {eval_time: 31m, alertname: LinkHarborRefused, exp_alerts: []}
      - {eval_time: 40m, alertname: LinkHarborRefused, exp_alerts: []}
