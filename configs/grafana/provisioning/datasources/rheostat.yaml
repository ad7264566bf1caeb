apiVersion: 1

datasources:
  - name: Rheostat runs
    uid: rheostat-influxdb
    type: influxdb
    access: proxy
    url: http://influxdb:8086
    jsonData: {dbName: power, httpMode: POST}
  - name: Rheostat fleet
    uid: rheostat-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    jsonData: {timeInterval: 5s}
