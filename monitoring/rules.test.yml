# promtool test rules rules.test.yml
rule_files:
  - rules.yml
evaluation_interval: 1m

tests:
  - name: the first attack fires at once, and clears
    interval: 1m
    input_series:
      - series: edgeids_alerts_total{sensor="a", kind="port_scan"}
        values: 0x9 1x20
      - series: edgeids_alerts_total{sensor="restarted", kind="flood"}
        values: 7x9 0x20
    alert_rule_test:
      - {alertname: EdgeidsAttackSeen, eval_time: 9m}
      - alertname: EdgeidsAttackSeen
        eval_time: 10m
        exp_alerts:
          - exp_labels: {sensor: a, kind: port_scan, severity: warning}
            exp_annotations: {summary: a saw an incident of kind port_scan}
      - {alertname: EdgeidsAttackSeen, eval_time: 20m}

  - name: a sensor is down when it fails scrapes, stops pushing or is stuck, but not for a restart
    interval: 1m
    input_series:
      - series: up{job="edgeids", instance="scraped"}
        values: 1x4 0x20
      - series: up{job="edgeids", instance="pushing"}
        values: 1x4
      - series: up{job="edgeids", instance="restarted"}
        values: 1 1 1 0 1x20
      - series: up{job="node", instance="other"}
        values: 0x25
      - series: edgeids_loop_age_seconds{job="edgeids", instance="stuck"}
        values: 0x4 60+60x20
    alert_rule_test:
      - {alertname: EdgeidsSensorDown, eval_time: 5m}
      - alertname: EdgeidsSensorDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: edgeids, instance: scraped, severity: critical}
            exp_annotations: {summary: "edgeids on scraped is stopped, stuck or out of reach"}
          - exp_labels: {job: edgeids, instance: pushing, severity: critical}
            exp_annotations: {summary: "edgeids on pushing is stopped, stuck or out of reach"}
          - exp_labels: {job: edgeids, instance: stuck, severity: critical}
            exp_annotations: {summary: "edgeids on stuck is stopped, stuck or out of reach"}

  - name: a sensor is blind when a link is down or silent, but not when it is quiet
    interval: 1m
    input_series:
      - series: edgeids_interface_up{sensor="a", interface="down"}
        values: 1x9 0x20
      - series: edgeids_interface_silence_seconds{sensor="a", interface="silent"}
        values: 0+60x30
      - series: edgeids_interface_silence_seconds{sensor="a", interface="quiet"}
        values: 240x30
    alert_rule_test:
      - {alertname: EdgeidsSensorBlind, eval_time: 12m}
      - alertname: EdgeidsSensorBlind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {sensor: a, interface: down, severity: critical}
            exp_annotations: {summary: a sees no packets on down}
          - exp_labels: {sensor: a, interface: silent, severity: critical}
            exp_annotations: {summary: a sees no packets on silent}

  - name: drops are weighed against the packets of all interfaces
    interval: 1m
    input_series:
      - series: edgeids_packets_total{sensor="a", interface="eth0"}
        values: 0+10000x20
      - series: edgeids_kernel_drops_total{sensor="a"}
        values: 0+150x20
      - series: edgeids_packets_total{sensor="b", interface="eth0"}
        values: 0+10000x20
      - series: edgeids_packets_total{sensor="b", interface="eth1"}
        values: 0+10000x20
      - series: edgeids_kernel_drops_total{sensor="b"}
        values: 0+150x20
    alert_rule_test:
      - {alertname: EdgeidsDroppingPackets, eval_time: 3m}
      - alertname: EdgeidsDroppingPackets
        eval_time: 10m
        exp_alerts:
          - exp_labels: {sensor: a, severity: warning}
            exp_annotations: {summary: a drops more than 1% of its packets}

  - name: faults of the feed, the sinks, the settings and the baseline fire once they last
    interval: 1m
    input_series:
      - series: edgeids_feed_fault{sensor="a", fault="duplicated"}
        values: 1x70
      - series: edgeids_feed_fault{sensor="a", fault="one_direction"}
        values: 0x70
      - series: edgeids_sink_up{sensor="a", sink="webhook"}
        values: 0x70
      - series: edgeids_sink_dropped_total{sensor="a", sink="webhook", cause="overflow"}
        values: 0x59 3x10
      - series: edgeids_last_reload_successful{sensor="a"}
        values: 0x70
      - series: edgeids_baseline_up{sensor="a"}
        values: 0x70
    alert_rule_test:
      - {alertname: EdgeidsBaselineFailing, eval_time: 5m}
      - {alertname: EdgeidsBadFeed, eval_time: 5m}
      - {alertname: EdgeidsSinkFailing, eval_time: 5m}
      - {alertname: EdgeidsAlertsLost, eval_time: 5m}
      - {alertname: EdgeidsReloadFailed, eval_time: 5m}
      - alertname: EdgeidsBadFeed
        eval_time: 65m
        exp_alerts:
          - exp_labels: {sensor: a, fault: duplicated, severity: warning}
            exp_annotations: {summary: The feed of a is duplicated; see edgeids status}
      - alertname: EdgeidsSinkFailing
        eval_time: 65m
        exp_alerts:
          - exp_labels: {sensor: a, sink: webhook, severity: warning}
            exp_annotations: {summary: a cannot deliver to its sink webhook}
      - alertname: EdgeidsAlertsLost
        eval_time: 65m
        exp_alerts:
          - exp_labels: {sensor: a, sink: webhook, severity: warning}
            exp_annotations: {summary: a dropped alerts for its sink webhook}
      - alertname: EdgeidsReloadFailed
        eval_time: 65m
        exp_alerts:
          - exp_labels: {sensor: a, severity: warning}
            exp_annotations: {summary: a runs on old settings and would fail to restart}
      - alertname: EdgeidsBaselineFailing
        eval_time: 65m
        exp_alerts:
          - exp_labels: {sensor: a, severity: warning}
            exp_annotations: {summary: "a cannot read, fit or save its baseline; see edgeids status"}

  - name: held alerts fire once they stay, and not when a reload soon takes them over
    interval: 1m
    input_series:
      - series: edgeids_spool_held{sensor="a"}
        values: 2x20
      - series: edgeids_spool_held{sensor="b"}
        values: 2x5 0x15
    alert_rule_test:
      - {alertname: EdgeidsAlertsHeld, eval_time: 5m}
      - alertname: EdgeidsAlertsHeld
        eval_time: 15m
        exp_alerts:
          - exp_labels: {sensor: a, severity: warning}
            exp_annotations: {summary: a holds alerts that no sink will deliver; see edgeids status}
