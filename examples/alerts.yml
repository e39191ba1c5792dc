# Prometheus alert rules for lagscope's --metrics. The limits suit a directory server; change them.
groups:
  - name: lagscope-server
    rules:
      - alert: SlowOperations
        expr: >
          histogram_quantile(0.99,
            sum by (instance, server, le) (rate(lagscope_etime_seconds_bucket[5m]))) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "One operation in a hundred takes over 100 ms"

      - alert: ServerErrors
        expr: >
          sum by (instance, server) (rate(lagscope_server_errors_total[5m]))
            / sum by (instance, server) (rate(lagscope_operations_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over 1% of operations fail through the server's fault"

      - alert: ServerStalled
        expr: increase(lagscope_stalled_seconds_total[5m]) > 5
        labels: {severity: critical}
        annotations:
          summary: "The server answered nobody for over 5 s in five minutes"

      - alert: IncidentGoingOn
        expr: lagscope_ongoing_outliers{sign=~"stall|errors"} > 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "The server is silent or failing right now: {{ $labels.sign }}"

      - alert: LastingSlowdown
        expr: increase(lagscope_outliers_by_sign_total{sign="shift"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "One kind of request has become slower and stayed so: see lagscope outliers"

      - alert: HeldUpByWaiting
        expr: increase(lagscope_outliers_total{cause=~"backend|lock|queue|restart"}[15m]) >= 2
        labels: {severity: warning}
        annotations:
          summary: "Requests keep waiting, with the cause {{ $labels.cause }}"

      - alert: JvmOftenStopped
        expr: rate(lagscope_jvm_stopped_seconds_total[5m]) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The JVM is stopped for over 5% of the time"

      - alert: RepeatedOutliers
        expr: increase(lagscope_outliers_total[15m]) >= 5
        labels: {severity: warning}
        annotations:
          summary: "Five or more outliers in 15 minutes, with the cause {{ $labels.cause }}"

  - name: lagscope-itself
    rules:
      - alert: LagscopeDown
        expr: up{job="lagscope"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "lagscope does not answer, so no other alert here can fire"

      - alert: LagscopeBehind
        expr: lagscope_lag_seconds > 120
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "lagscope is over two minutes behind its logs"

      - alert: LagscopeCannotSeeServer
        expr: rate(lagscope_unknown_seconds_total[5m]) > 0.5
        labels: {severity: warning}
        annotations:
          summary: "The log cannot be read or its host does not answer, so its figures stand still"

      - alert: LagscopeWaitingForLog
        expr: lagscope_waiting_logs > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A log is missing, empty or unreadable: run lagscope doctor"

      - alert: LagscopeCannotReadLines
        expr: rate(lagscope_unread_lines_total[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The log's format may have changed: run lagscope doctor"
