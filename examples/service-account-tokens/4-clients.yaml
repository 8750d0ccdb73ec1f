apiVersion: v1
kind: ServiceAccount
metadata:
  name: meter
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: dashboard
---
apiVersion: v1
kind: Pod
metadata:
  name: meter
spec:
  serviceAccountName: meter
  restartPolicy: OnFailure
  securityContext: {runAsNonRoot: true, runAsUser: 1883, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: meter
      image: eclipse-mosquitto:2
      command:
        - sh
        - -ec
        - |
          token=`cat /identity/token` namespace=`cat /identity/namespace`
          send() { mosquitto_pub -h reports -V 5 -q 1 --retain -u token -P "$token" -t "$1" -m "$2"; }
          send "reports/$namespace/boiler" forged
          send "reports/$namespace/meter" 42
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumeMounts: [{name: identity, mountPath: /identity}]
  volumes:
    - name: identity
      projected:
        sources:
          # With an audience of its own, the token is of no use against the API server.
          - serviceAccountToken: {audience: reports, path: token, expirationSeconds: 3600}
          - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: dashboard
spec:
  serviceAccountName: dashboard
  restartPolicy: OnFailure
  securityContext: {runAsNonRoot: true, runAsUser: 1883, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: dashboard
      image: eclipse-mosquitto:2
      command:
        - sh
        - -ec
        - |
          token=`cat /identity/token` namespace=`cat /identity/namespace`
          mosquitto_sub -h reports -V 5 -u token -P "$token" -t "reports/$namespace/+" -v -C 1
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumeMounts: [{name: identity, mountPath: /identity}]
  volumes:
    - name: identity
      projected:
        sources:
          - serviceAccountToken: {audience: reports, path: token, expirationSeconds: 3600}
          - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
