{{- if .Values.admissionPolicies.enabled }}
{{- $operator := printf "system:serviceaccount:%s:%s" .Release.Namespace (include "sluicegate.serviceAccountName" .) }}
# RBAC can grant the operator only all of a namespace's pods and ConfigMaps. This narrows its writes to its own.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "sluicegate.clusterMetadata" (list . "-writes") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE, DELETE]
        resources: [pods, configmaps, secrets]
  matchConditions:
    - name: by-the-operator
      expression: request.userInfo.username == {{ squote $operator }}
  variables:
    - name: subject
      expression: "request.operation == 'DELETE' ? oldObject : object"
  validations:
    - message: The Sluicegate operator may write only the ConfigMaps of endpoints.
      expression: >-
        request.resource.resource != 'configmaps' || variables.subject.metadata.name.startsWith('sluicegate-endpoint-')
    - message: The Sluicegate operator may write only the Secret of its webhooks.
      expression: >-
        request.resource.resource != 'secrets' || (variables.subject.type == 'Opaque' &&
        variables.subject.metadata.name == {{ include "sluicegate.webhookSecretName" . | squote }})
    - message: The Sluicegate operator may only annotate the pods of gateways.
      expression: >-
        request.resource.resource != 'pods' || request.operation != 'UPDATE' ||
        ('sluicegate.io/endpoint' in oldObject.metadata.?labels.orValue({}) &&
        object.spec == oldObject.spec && object.metadata.labels == oldObject.metadata.labels)
    - message: The Sluicegate operator may delete only pods that still wait for their gateway.
      expression: >-
        request.resource.resource != 'pods' || request.operation != 'DELETE' ||
        oldObject.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'sluicegate.io/injection')
---
# The operator finds gateways by this label. Without it one would serve on, uncounted and slow to hear of a revocation.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "sluicegate.clusterMetadata" (list . "-label") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      {{- include "sluicegate.namespaceSelector" . | nindent 6 }}
    objectSelector:
      matchExpressions:
        - {key: sluicegate.io/endpoint, operator: Exists}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
  validations:
    - message: The label sluicegate.io/endpoint cannot change on a pod that has its gateway; recreate the pod.
      expression: >-
        !('sluicegate.io/injected-version' in oldObject.metadata.?annotations.orValue({})) ||
        object.metadata.?labels[?'sluicegate.io/endpoint'] == oldObject.metadata.?labels[?'sluicegate.io/endpoint']
{{- range list "-writes" "-label" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "sluicegate.clusterMetadata" (list $ .) | nindent 2 }}
spec:
  policyName: {{ include "sluicegate.clusterName" $ }}{{ . }}
  validationActions: [Deny]
{{- end }}
{{- end }}
