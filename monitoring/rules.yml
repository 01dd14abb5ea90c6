groups:
  - name: edgeids
    rules:
      - alert: EdgeidsAttackSeen
        expr: increase(edgeids_alerts_total[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.sensor }} saw an incident of kind {{ $labels.kind }}"

      - alert: EdgeidsSensorDown
        # A box that pushes its samples falls silent, and so never reports `up == 0`.
        expr: >-
          up{job="edgeids"} == 0
          or (present_over_time(up{job="edgeids"}[1d]) unless up{job="edgeids"})
          or edgeids_loop_age_seconds > 30
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "edgeids on {{ $labels.instance }} is stopped, stuck or out of reach"

      - alert: EdgeidsSensorBlind
        expr: edgeids_interface_up == 0 or edgeids_interface_silence_seconds > 600
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.sensor }} sees no packets on {{ $labels.interface }}"

      - alert: EdgeidsDroppingPackets
        expr: >-
          rate(edgeids_kernel_drops_total[5m])
          > 0.01 * sum without (interface) (rate(edgeids_packets_total[5m]))
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.sensor }} drops more than 1% of its packets"

      - alert: EdgeidsBadFeed
        expr: edgeids_feed_fault{fault!="dropping"} == 1
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "The feed of {{ $labels.sensor }} is {{ $labels.fault }}; see edgeids status"

      - alert: EdgeidsSinkFailing
        expr: edgeids_sink_up == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.sensor }} cannot deliver to its sink {{ $labels.sink }}"

      - alert: EdgeidsAlertsLost
        expr: sum without (cause) (increase(edgeids_sink_dropped_total[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.sensor }} dropped alerts for its sink {{ $labels.sink }}"

      - alert: EdgeidsAlertsHeld
        expr: edgeids_spool_held > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.sensor }} holds alerts that no sink will deliver; see edgeids status"

      - alert: EdgeidsReloadFailed
        expr: edgeids_last_reload_successful == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.sensor }} runs on old settings and would fail to restart"

      - alert: EdgeidsBaselineFailing
        expr: edgeids_baseline_up == 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.sensor }} cannot read, fit or save its baseline; see edgeids status"
