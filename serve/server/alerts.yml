# Prometheus alert rules for `acclimate serve`. They expect a scrape job named acclimate.
groups:
  - name: acclimate
    rules:
      - alert: AcclimateDown
        expr: up{job="acclimate"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The server's metrics cannot be reached.

      - alert: AcclimateFailing
        expr: >
          sum by (instance) (increase(Requests5XX{job="acclimate"}[10m]))
          > 0.01 * sum by (instance) (increase(ts_inference_requests_total{job="acclimate"}[10m]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: More than one request in a hundred fails or finds the queue full.

      - alert: AcclimateDrift
        expr: max by (instance) (acclimate_drift{job="acclimate"}) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Served images no longer look like the pool. Capture some, label them, and deploy again.

      # These two compare the last hour with the week before it, once the hour has 200 answers.
      - alert: AcclimateLessCertain
        expr: >
          sum by (instance) (increase(acclimate_expected_errors_total{job="acclimate"}[1h]))
          / (sum by (instance) (increase(acclimate_classified_total{job="acclimate"}[1h])) >= 200)
          > 0.05 + sum by (instance) (increase(acclimate_expected_errors_total{job="acclimate"}[7d] offset 1h))
          / sum by (instance) (increase(acclimate_classified_total{job="acclimate"}[7d] offset 1h))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The model expects to be wrong 5 points more often than usual.

      - alert: AcclimateMoreUnknown
        expr: >
          sum by (instance) (increase(acclimate_unknown_total{job="acclimate"}[1h]))
          / (sum by (instance) (increase(acclimate_classified_total{job="acclimate"}[1h])) >= 200)
          > 0.1 + sum by (instance) (increase(acclimate_unknown_total{job="acclimate"}[7d] offset 1h))
          / sum by (instance) (increase(acclimate_classified_total{job="acclimate"}[7d] offset 1h))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The share of answers that are unknown is 10 points above the usual.
