global:
  scrape_interval: 5s

scrape_configs:
  - job_name: rheostat
    file_sd_configs:
      - files: [agents.yaml]
    # For agents that have a token, copy it into this directory and uncomment:
    # authorization: {credentials_file: agent.token}
