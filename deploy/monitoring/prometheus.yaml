# Scrapes runs on this machine. Start each with its own metrics.port from the list below.
global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - alerts.yaml

scrape_configs:
  - job_name: farreach
    static_configs:
      - targets: ["127.0.0.1:9464", "127.0.0.1:9465", "127.0.0.1:9466", "127.0.0.1:9467"]
    metric_relabel_configs:
      # `run_id` tells runs apart, and a resumed one should continue its series from any port.
      - action: labeldrop
        regex: instance
