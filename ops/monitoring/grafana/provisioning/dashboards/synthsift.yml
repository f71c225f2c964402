apiVersion: 1
providers:
  - name: synthsift
    type: file
    options: { path: /etc/synthsift/dashboards }
