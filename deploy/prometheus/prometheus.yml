# Scrapes the services of docker-compose.yml.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  - job_name: barograph
    # DNS discovery finds every container of a scaled service, because each has its own address.
    dns_sd_configs:
      - {names: [gateway, subgraphs, workers], type: A, port: 4000}
      - {names: [canary], type: A, port: 9100}
    relabel_configs:
      - {source_labels: [__meta_dns_name], target_label: service}
