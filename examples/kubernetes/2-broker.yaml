apiVersion: v1
kind: ConfigMap
metadata:
  name: broker
data:
  # On loopback, the broker can be reached only through the gateway in its pod.
  mosquitto.conf: |
    listener 11883 127.0.0.1
    allow_anonymous true
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: broker
spec:
  selector:
    matchLabels: {app: broker}
  template:
    metadata:
      labels:
        app: broker
        sluicegate.io/endpoint: plant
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
          configMap: {name: broker}
---
apiVersion: v1
kind: Service
metadata:
  name: broker
spec:
  selector: {app: broker}
  ports:
    - {name: mqtt, port: 1883}
