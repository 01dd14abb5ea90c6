name: edgeids/attack
description: An incident of high or medium severity opened, and its sender is safe to block
type: trigger
filter: >-
  evt.Meta.log_type == 'edgeids_alert' && evt.Meta.phase == 'open'
  && evt.Meta.blockable == 'true' && evt.Meta.severity in ['1', '2']
groupby: evt.Meta.source_ip
blackhole: 1m
labels:
  service: edgeids
  type: attack
  remediation: true
