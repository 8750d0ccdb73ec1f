# Generated from the models by `python -m sluicegate_operator.schema`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clientblocks.sluicegate.io
spec:
  group: sluicegate.io
  names:
    kind: ClientBlock
    listKind: ClientBlockList
    plural: clientblocks
    singular: clientblock
    shortNames:
    - cblock
    categories:
    - sluicegate
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Clients
      type: string
      jsonPath: .spec.clients
      priority: 0
    - name: Until
      type: string
      jsonPath: .spec.until
      priority: 0
    - name: Why
      type: string
      jsonPath: .spec.reason
      priority: 0
    - name: Accepted
      type: string
      jsonPath: .status.conditions[?(@.type=="Accepted")].status
      priority: 0
    - name: ResolvedRefs
      type: string
      jsonPath: .status.conditions[?(@.type=="ResolvedRefs")].status
      priority: 0
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      priority: 0
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
      priority: 0
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: Shuts clients out at once, whatever the policies say. No endpoint has to list it.
        type: object
        required:
        - spec
        x-kubernetes-preserve-unknown-fields: true
        properties:
          apiVersion:
            description: sluicegate.io/v1
            type: string
          kind:
            description: ClientBlock
            type: string
          metadata:
            type: object
          spec:
            description: Shuts clients out at once, whatever the policies say. No endpoint has to list it.
            type: object
            required:
            - clients
            - reason
            x-kubernetes-preserve-unknown-fields: true
            properties:
              endpoints:
                description: The MessagingEndpoints on which it holds. Defaults to every one in its namespace.
                type: array
                minItems: 1
                maxItems: 1000
                items:
                  type: string
                  maxLength: 253
                x-kubernetes-list-type: atomic
                nullable: true
              clients:
                description: The clients that may not connect. Those that are connected are disconnected. Every criterion
                  given must hold; within a list, one entry must match.
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  clientIDs:
                    description: Patterns for the client ID; they may hold variables. `*` alone is everyone, with or without
                      an ID.
                    type: array
                    minItems: 1
                    maxItems: 10000
                    items:
                      type: string
                      minLength: 1
                      maxLength: 1024
                    x-kubernetes-list-type: atomic
                    nullable: true
                  userIDs:
                    description: Patterns for the verified user. An anonymous client matches none. On RabbitMQ, `VHOST:USER`
                      names one too.
                    type: array
                    minItems: 1
                    maxItems: 10000
                    items:
                      type: string
                      minLength: 1
                      maxLength: 1024
                    x-kubernetes-list-type: atomic
                    nullable: true
                  groupIDs:
                    description: Patterns for any one of the client's groups.
                    type: array
                    minItems: 1
                    maxItems: 10000
                    items:
                      type: string
                      minLength: 1
                      maxLength: 1024
                    x-kubernetes-list-type: atomic
                    nullable: true
                  commonNames:
                    description: Patterns for the common name in a verified client certificate.
                    type: array
                    minItems: 1
                    maxItems: 10000
                    items:
                      type: string
                      minLength: 1
                      maxLength: 1024
                    x-kubernetes-list-type: atomic
                    nullable: true
                  subjectAltNames:
                    description: Patterns for any one of the DNS names, URIs and e-mail addresses in a verified client certificate.
                    type: array
                    minItems: 1
                    maxItems: 10000
                    items:
                      type: string
                      minLength: 1
                      maxLength: 1024
                    x-kubernetes-list-type: atomic
                    nullable: true
                  fingerprints:
                    description: SHA-256 fingerprints of verified client certificates, in hex. Colons and case do not count.
                    type: array
                    minItems: 1
                    maxItems: 10000
                    items:
                      type: string
                      maxLength: 200
                    x-kubernetes-list-type: atomic
                    nullable: true
                  addresses:
                    description: Source addresses, each an address, a CIDR block or `low-high`, in IPv4 or IPv6.
                    type: array
                    minItems: 1
                    maxItems: 10000
                    items:
                      type: string
                      maxLength: 100
                    x-kubernetes-list-type: atomic
                    nullable: true
                  protocols:
                    description: The protocols that the client may be speaking.
                    type: array
                    minItems: 1
                    maxItems: 4
                    items:
                      type: string
                      enum:
                      - MQTT
                      - STOMP
                      - HTTP
                      - AMQP
                    x-kubernetes-list-type: atomic
                    nullable: true
                  listeners:
                    description: Names of the listeners that the client may have come through.
                    type: array
                    minItems: 1
                    maxItems: 10000
                    items:
                      type: string
                      minLength: 1
                      maxLength: 1024
                    x-kubernetes-list-type: atomic
                    nullable: true
                  virtualHosts:
                    description: Patterns for RabbitMQ's virtual host, which is `/` where the client names none. Other brokers
                      have none.
                    type: array
                    minItems: 1
                    maxItems: 10000
                    items:
                      type: string
                      minLength: 1
                      maxLength: 1024
                    x-kubernetes-list-type: atomic
                    nullable: true
                  claims:
                    description: For each token claim named, patterns for its value. Dots in a name step into nested claims.
                    type: object
                    minProperties: 1
                    maxProperties: 64
                    additionalProperties:
                      type: array
                      minItems: 1
                      maxItems: 10000
                      items:
                        type: string
                        minLength: 1
                        maxLength: 1024
                      x-kubernetes-list-type: atomic
                      nullable: true
                    nullable: true
                  anonymous:
                    description: '`true` matches only clients without a verified user, `false` only those with one.'
                    type: boolean
                    nullable: true
              reason:
                description: Why, for logs, `explain` and the console. The client is not told.
                type: string
                minLength: 1
                maxLength: 1024
              until:
                description: When it ends by itself, such as `2026-03-09T00:00:00Z`. Without it, it holds until it is deleted.
                type: string
                maxLength: 64
                nullable: true
              will:
                description: What becomes of the will of an MQTT client that it disconnects. With Fire, the device is seen
                  to go offline. Defaults to `Withdraw`.
                type: string
                enum:
                - Withdraw
                - Fire
                nullable: true
          status:
            description: What the operator has found.
            type: object
            default:
              conditions:
              - type: Accepted
                status: Unknown
                reason: Pending
                message: Waiting for the operator.
                lastTransitionTime: '1970-01-01T00:00:00Z'
              - type: ResolvedRefs
                status: Unknown
                reason: Pending
                message: Waiting for the operator.
                lastTransitionTime: '1970-01-01T00:00:00Z'
              - type: Ready
                status: Unknown
                reason: Pending
                message: Waiting for the operator.
                lastTransitionTime: '1970-01-01T00:00:00Z'
            properties:
              observedGeneration:
                description: The generation of the spec that the operator last saw.
                type: integer
                format: int64
                minimum: 0
              conditions:
                description: 'Accepted: the spec is valid. ResolvedRefs: everything that it refers to exists and is usable.
                  Ready: this generation is in force on every gateway that uses it, and there is at least one.'
                type: array
                maxItems: 8
                items:
                  type: object
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  properties:
                    type:
                      description: Which condition this is.
                      type: string
                      maxLength: 316
                    status:
                      description: Whether it holds.
                      type: string
                      maxLength: 7
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                    reason:
                      description: Why, as one word that programs may rely on.
                      type: string
                      maxLength: 1024
                    message:
                      description: Why, for people, with the field and the fix.
                      type: string
                      maxLength: 32768
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                      maxLength: 64
                      format: date-time
                    observedGeneration:
                      description: The generation of the spec that this condition speaks of.
                      type: integer
                      format: int64
                      minimum: 0
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
