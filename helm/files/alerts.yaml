# A Prometheus rule file. `sluicegate_io_endpoint` is the pod's label, as the chart's PodMonitor hands it on.
groups:
  - name: sluicegate-gateways
    rules:
      - alert: SluicegateGatewayDown
        expr: up{sluicegate_io_endpoint!=""} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The gateway in {{ $labels.namespace }}/{{ $labels.pod }} does not answer.
          description: No client gets through a gateway that is down. Look at the log of the container named sluicegate.
      - alert: SluicegateConfigurationNotInForce
        expr: sluicegate_config_last_reload_successful == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The gateway in {{ $labels.namespace }}/{{ $labels.pod }} could not take up its latest configuration.
          description: It keeps the last good one, so a revocation may not be in force. /status gives the error.
      - alert: SluicegateRevisionsDiffer
        expr: >-
          count by (namespace, sluicegate_io_endpoint) (
            count by (namespace, sluicegate_io_endpoint, revision) (sluicegate_config_info{sluicegate_io_endpoint!=""})
          ) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The gateways of {{ $labels.namespace }}/{{ $labels.sluicegate_io_endpoint }} run different revisions.
          description: The endpoint's Ready condition says why.
      - alert: SluicegateMissingReferences
        expr: sluicegate_config_missing_references > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The endpoint of {{ $labels.namespace }}/{{ $labels.pod }} lists policies or filters that do not exist.
          description: A missing policy grants nothing and may deny, and a missing filter disconnects the clients that need it.
      - alert: SluicegateStateStoreDown
        expr: sluicegate_state_store_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The gateway in {{ $labels.namespace }}/{{ $labels.pod }} cannot use its state store.
          description: Durable sessions cannot resume, and durable or shared subscriptions cannot be made.
      - alert: SluicegateFilterFailing
        expr: >-
          sum by (namespace, sluicegate_io_endpoint, filter) (rate(sluicegate_filter_decisions_total{decision="failed"}[5m]))
          / sum by (namespace, sluicegate_io_endpoint, filter) (rate(sluicegate_filter_decisions_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Filter {{ $labels.filter }} fails on {{ $value | humanizePercentage }} of its messages.
          description: They do not pass. The log's refused events name the clients and the reason.
      - alert: SluicegateMessagesDenied
        expr: >-
          sum by (namespace, sluicegate_io_endpoint) (rate(sluicegate_messages_total{stage="publish",outcome="denied"}[5m]))
          / sum by (namespace, sluicegate_io_endpoint) (rate(sluicegate_messages_total{stage="publish"}[5m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of what is published to {{ $labels.sluicegate_io_endpoint }} is denied."
          description: MQTT 3 publishers are not told. The console's recent refusals show who they are.
      - alert: SluicegateLoginsRefused
        expr: >-
          sum by (namespace, sluicegate_io_endpoint) (rate(sluicegate_connections_total{decision="refused"}[5m]))
          / sum by (namespace, sluicegate_io_endpoint) (rate(sluicegate_connections_total[5m])) > 0.5
          and sum by (namespace, sluicegate_io_endpoint) (rate(sluicegate_connections_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the logins at {{ $labels.sluicegate_io_endpoint }} are refused."
          description: The broker may be down, the gateway full, or credentials out of date. The log gives each reason.
      - alert: SluicegateNearConnectionLimit
        expr: sluicegate_active_connections / sluicegate_max_connections > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The gateway in {{ $labels.namespace }}/{{ $labels.pod }} is {{ $value | humanizePercentage }} full.
          description: Raise limits.maxConnections, or add replicas.
  - name: sluicegate-operator
    rules:
      - alert: SluicegateOperatorHasNoLeader
        expr: absent(sluicegate_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of the Sluicegate operator is reconciling.
          description: Gateways keep serving, but no change of policy reaches them.
      - alert: SluicegateReconcilesFailing
        expr: sum by (namespace) (rate(sluicegate_reconciles_total{outcome="error"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The Sluicegate operator keeps failing to reconcile.
          description: Changes of policy may not reach the gateways. Look at its log.
      - alert: SluicegateWebhookCertificateExpiring
        expr: (sluicegate_webhook_certificate_expiry_timestamp_seconds > 0) - time() < 7 * 24 * 3600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The certificate of Sluicegate's webhooks expires within a week.
          description: After that, labelled pods cannot start and policies cannot be changed.
