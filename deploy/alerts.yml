# Prometheus alert rules for ibfabd, whose scrape job they take to be named "ibfab".
groups:
  - name: ibfab
    rules:
      - alert: IbfabDown
        expr: up{job="ibfab"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "ibfabd on {{ $labels.instance }} does not answer"
      - alert: IbfabNoPort
        expr: ibfab_port_up == 0 or ibfab_fabrics == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} lacks an active InfiniBand port; run ibfab doctor"
      - alert: IbfabSaSilent
        expr: ibfab_sa_up == 0 and ibfab_port_up == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The SA of fabric {{ $labels.fabric }} does not answer; run ibfab doctor"
      - alert: IbfabSaSlow
        expr: histogram_quantile(0.5, rate(ibfab_sa_latency_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Most queries to the SA of fabric {{ $labels.fabric }} take over 250 ms"
      - alert: IbfabNotSubscribed
        expr: ibfab_subscribed == 0 and ibfab_sa_up == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} gets no Reports, and hears of changes late"
      - alert: IbfabOverloaded
        expr: >
          increase(ibfab_mads_refused_total[5m]) > 0
          or increase(ibfab_rpcs_total{code="resource_exhausted"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing work that is past its limits"
      - alert: IbfabAuditLogUnwritable
        expr: ibfab_audit_log_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write its audit log, and refuses CR-space writes"
