# For a box behind NAT, which cannot be scraped. Run this beside edgeids with
#   prometheus --enable-feature=agent --config.file=remote-write.yml    (--agent from version 3)
# and load rules.yml on the server, which needs --web.enable-remote-write-receiver.
global:
  scrape_interval: 60s  # the agent writes every sample to disk

scrape_configs:
  - job_name: edgeids
    static_configs:
      - targets: ["127.0.0.1:9757"]
        labels:
          instance: branch-office  # or every box would be called 127.0.0.1:9757

remote_write:
  - url: https://prometheus.example.org/api/v1/write
    basic_auth:
      username: branch-office
      password_file: /etc/prometheus/remote-write.password
