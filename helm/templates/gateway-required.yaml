{{- define "sluicegate.gatewayRequiredMetadata" -}}
{{ include "sluicegate.clusterMetadata" (list . "-gateway-required") }}
{{- if and .Values.crds.enabled .Values.crds.keep }}
annotations:
  # It stays as long as the policies do, or uninstalling would let their brokers restart unguarded.
  helm.sh/resource-policy: keep
{{- end }}
{{- end }}

{{- if .Values.admissionPolicies.enabled }}
# This runs after every webhook and in every namespace, so it holds whichever release serves the pod, or if none does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "sluicegate.gatewayRequiredMetadata" . | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    objectSelector:
      matchExpressions:
        - {key: sluicegate.io/endpoint, operator: Exists}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
  validations:
    - message: >-
        This pod has the label sluicegate.io/endpoint, but no Sluicegate operator serves its namespace, so it would get
        no gateway; look at the chart's watchNamespace and webhook.excludedNamespaces, or remove the label.
      expression: >-
        request.operation != 'CREATE' ||
        object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'sluicegate.io/injection') ||
        ('sluicegate.io/injected-version' in object.metadata.?annotations.orValue({}) &&
        (object.spec.?initContainers.orValue([]) + object.spec.containers).exists(each, each.name == 'sluicegate'))
    - message: A pod gets its gateway only as it is created; put the label sluicegate.io/endpoint in its template.
      expression: >-
        request.operation != 'UPDATE' || 'sluicegate.io/endpoint' in oldObject.metadata.?labels.orValue({})
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "sluicegate.gatewayRequiredMetadata" . | nindent 2 }}
spec:
  policyName: {{ include "sluicegate.clusterName" . }}-gateway-required
  validationActions: [Deny]
{{- end }}
