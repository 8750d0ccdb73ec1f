# The one image of the operator and of every gateway. Filter plugins must be in it, as the operator validates them too.
image:
  repository: sluicegate
  # Defaults to the chart's appVersion.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
# For the operator's pods. Those of gateways are under `sidecar`.
imagePullSecrets: []

nameOverride: ""
fullnameOverride: ""

# The one namespace to serve, or "" for all. Elsewhere, labelled pods are refused unless another release serves them.
watchNamespace: ""

# All replicas serve the webhooks, and one reconciles. With none up, labelled pods and policy edits are refused.
replicaCount: 2
# DEBUG, INFO, WARNING or ERROR.
logLevel: INFO
# The most that the specs of one namespace may take, as JSON. A full one costs the operator about 100 MiB.
maxNamespaceMiB: 16
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}
nodeSelector: {}
tolerations: []
# By default, replicas prefer different nodes.
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""
podAnnotations: {}
podLabels: {}
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

crds:
  # Rendered as templates, so that `helm upgrade` upgrades them. Turn off for all but one release in a cluster.
  enabled: true
  # With false, uninstalling deletes the CRDs, and with them every policy.
  keep: true

serviceAccount:
  create: true
  name: ""
  annotations: {}

rbac:
  create: true
  # Whoever has the built-in `view` role in a namespace may read its policies.
  aggregateToView: true
  # Whoever has `edit` or `admin` may change them, and so grant any access to their brokers.
  aggregateToEdit: false

admissionPolicies:
  # Holds the operator to the writes that it needs, refuses labelled pods without a gateway, and keeps their label.
  enabled: true

webhook:
  # The API server must be able to reach this port of the operator's pods.
  port: 9443
  timeoutSeconds: 10
  # Labelled pods in these namespaces are refused.
  excludedNamespaces: [kube-system]
  certificate:
    # Generated: the operator makes one, and renews it. CertManager: cert-manager does. Secret: you do.
    source: Generated
    # With Secret: holds tls.crt and tls.key for NAME-webhook.NAMESPACE.svc, and ca.crt unless self-signed.
    secretName: ""
    # With CertManager: the issuer. By default the chart makes a CA of its own.
    issuerRef: {}

# Every gateway. Changes reach pods as they are created.
sidecar:
  # Health, status and metrics. The operator must be able to reach it. Pod annotation: sluicegate.io/admin-port.
  adminPort: 9464
  # Pod annotation: sluicegate.io/resources, as JSON, replaces the whole.
  resources:
    requests: {cpu: 100m, memory: 96Mi}
    limits: {memory: 1Gi}
  # Passes the `restricted` Pod Security level. Where the platform assigns users, set runAsUser and runAsGroup to null.
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
    seccompProfile: {type: RuntimeDefault}
  env: []
  # Added to each pod, so they must exist in its namespace.
  imagePullSecrets: []

# Gateways that run as a Deployment and Service of their own, for a broker that lives elsewhere.
gateways: []
#  - endpoint: radar
#    namespace: air-traffic   # default: watchNamespace, or else the release's
#    name: radar              # of the Deployment and Service; default: RELEASE-sluicegate-ENDPOINT
#    replicas: 2
#    autoscaling: {enabled: true, minReplicas: 2, maxReplicas: 10, targetCPUUtilizationPercentage: 70}
#    service:
#      type: LoadBalancer
#      externalTrafficPolicy: Local   # the default; Cluster hides clients' addresses behind those of nodes
#      annotations: {}
#      ports: [{name: mqtts, port: 443, targetPort: 8883}]   # default: the endpoint's listeners
#    # Also resources, volumes, podSecurityContext, podAnnotations, podLabels, nodeSelector, tolerations, affinity,
#    # topologySpreadConstraints and priorityClassName.

# For the operator, and for each entry of `gateways`.
podDisruptionBudget:
  enabled: false
  maxUnavailable: 1

# These need the Prometheus operator. The ServiceMonitor scrapes the operator, and the PodMonitor every gateway.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
podMonitor:
  enabled: false
  interval: 30s
  labels: {}
# Alert rules for the gateways and the operator. They need the Prometheus operator, and the two monitors above.
prometheusRule:
  enabled: false
  labels: {}
# A dashboard in a ConfigMap, with the label that Grafana's sidecar looks for.
grafanaDashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
