# Keep the job of the exporter that you run.

global:
  scrape_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: postgres_exporter
    static_configs:
      - targets: ["localhost:9187"]

  - job_name: sql_exporter
    static_configs:
      - targets: ["localhost:9237"]
    # Turns sql_sbmsg{col="active"} into sbmsg_active, as the alerts expect.
    metric_relabel_configs:
      - source_labels: [__name__, col]
        regex: sql_(sbmsg.*);(.+)
        target_label: __name__
        replacement: ${1}_${2}
      - action: labeldrop
        regex: col
