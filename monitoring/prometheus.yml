# Scraping edgeids. For a sensor on another box, set `listen` under [metrics] there.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: edgeids  # the rules select this job
    static_configs:
      - targets: ["127.0.0.1:9757"]
