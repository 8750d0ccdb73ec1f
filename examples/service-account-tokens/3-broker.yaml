apiVersion: v1
kind: ConfigMap
metadata:
  name: reports
data:
  # On loopback, the broker can be reached only through the gateway in its pod.
  mosquitto.conf: |
    listener 11883 127.0.0.1
    allow_anonymous true
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reports
spec:
  selector:
    matchLabels: {app: reports}
  template:
    metadata:
      labels:
        app: reports
        sluicegate.io/endpoint: reports
    spec:
      securityContext:
        runAsNonRoot: true
        runAsUser: 1883
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: mosquitto
          image: eclipse-mosquitto:2
          command: [mosquitto, -c, /etc/broker/mosquitto.conf]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/broker}
      volumes:
        - name: config
          configMap: {name: reports}
---
apiVersion: v1
kind: Service
metadata:
  name: reports
spec:
  selector: {app: reports}
  ports:
    - {name: mqtt, port: 1883}
