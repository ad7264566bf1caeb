# InfluxDB, Prometheus and Grafana, with Rheostat's dashboards loaded.
#
#   docker compose up -d
#   rheostat run --influx-url http://localhost:8086
#
# Then open http://localhost:3000. Ports are on loopback because nothing here
# asks for a password; from another machine, use an SSH tunnel.
name: rheostat

services:
  influxdb:
    image: influxdb:1.8.10
    environment:
      INFLUXDB_DB: power
      INFLUXDB_REPORTING_DISABLED: "true"
      INFLUXDB_DATA_INDEX_VERSION: tsi1
    ports: ["127.0.0.1:8086:8086"]
    volumes: ["influxdb:/var/lib/influxdb"]
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v2.53.0
    # The image's own user, nobody, could not read a token that only you may.
    user: root
    cap_drop: [ALL]
    cap_add: [DAC_OVERRIDE]
    security_opt: ["no-new-privileges:true"]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:11.6.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/rheostat/dashboards/run.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./provisioning:/etc/grafana/provisioning:ro
      - ./dashboards:/etc/rheostat/dashboards:ro
    depends_on: [influxdb, prometheus]
    restart: unless-stopped

volumes:
  influxdb:
  prometheus:
