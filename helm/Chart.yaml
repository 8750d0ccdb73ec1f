apiVersion: v2
name: sluicegate
description: Access control and content filtering for message brokers, as an operator and injected gateways
type: application
version: 0.1.0
appVersion: 0.1.0
# Native sidecars and ValidatingAdmissionPolicy.
kubeVersion: ">=1.30.0-0"
keywords: [mqtt, stomp, authorization, gateway]
