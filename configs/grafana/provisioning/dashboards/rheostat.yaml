apiVersion: 1

providers:
  - name: Rheostat
    folder: Rheostat
    type: file
    options: {path: /etc/rheostat/dashboards}
