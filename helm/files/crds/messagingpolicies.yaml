# Generated from the models by `python -m sluicegate_operator.schema`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: messagingpolicies.sluicegate.io
spec:
  group: sluicegate.io
  names:
    kind: MessagingPolicy
    listKind: MessagingPolicyList
    plural: messagingpolicies
    singular: messagingpolicy
    shortNames:
    - msgpol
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
    - name: Topic
      type: string
      jsonPath: .spec.topic
      priority: 0
    - name: Queue
      type: string
      jsonPath: .spec.queue
      priority: 0
    - name: Subscription
      type: string
      jsonPath: .spec.subscription
      priority: 1
    - name: Topics
      type: string
      jsonPath: .spec.topics
      priority: 1
    - name: Queues
      type: string
      jsonPath: .spec.queues
      priority: 1
    - name: Actions
      type: string
      jsonPath: .spec.actions
      priority: 0
    - name: Accepted
      type: string
      jsonPath: .status.conditions[?(@.type=="Accepted")].status
      priority: 0
    - name: ResolvedRefs
      type: string
      jsonPath: .status.conditions[?(@.type=="ResolvedRefs")].status
      priority: 0
    - name: Attached
      type: string
      jsonPath: .status.conditions[?(@.type=="Attached")].status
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
        description: Who may do what, where. Of an endpoint's messaging policies, the first that matches a request grants
          it.
        type: object
        required:
        - spec
        x-kubernetes-preserve-unknown-fields: true
        properties:
          apiVersion:
            description: sluicegate.io/v1
            type: string
          kind:
            description: MessagingPolicy
            type: string
          metadata:
            type: object
          spec:
            description: Who may do what, where. Of an endpoint's messaging policies, the first that matches a request grants
              it.
            type: object
            required:
            - actions
            - clients
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - rule: '(has(self.topic) ? 1 : 0) + (has(self.topics) ? 1 : 0) + (has(self.queue) ? 1 : 0) + (has(self.queues)
                ? 1 : 0) + (has(self.subscription) ? 1 : 0) + (has(self.subscriptions) ? 1 : 0) == 1'
              message: give exactly one of topic, topics, queue, queues, subscription, subscriptions
            properties:
              topic:
                description: A pattern for topics. Give exactly one of `topic`, `queue` and `subscription`, or of their plurals.
                type: string
                minLength: 1
                maxLength: 1024
                nullable: true
              topics:
                description: Several patterns in place of `topic`. A request must match one of them whole.
                type: array
                minItems: 1
                maxItems: 1000
                items:
                  type: string
                  minLength: 1
                  maxLength: 1024
                x-kubernetes-list-type: atomic
                nullable: true
              exchange:
                description: Beside `topic`, a pattern for RabbitMQ's exchanges. Defaults to `amq.topic`, which MQTT and STOMP
                  use too.
                type: string
                minLength: 1
                maxLength: 1024
                nullable: true
              exceptExchanges:
                description: Patterns, without variables, for exchanges that `exchange` does not match after all.
                type: array
                maxItems: 1000
                items:
                  type: string
                  minLength: 1
                  maxLength: 1024
                x-kubernetes-list-type: atomic
                nullable: true
              queue:
                description: A pattern for queue names.
                type: string
                minLength: 1
                maxLength: 1024
                nullable: true
              queues:
                description: Several patterns in place of `queue`.
                type: array
                minItems: 1
                maxItems: 1000
                items:
                  type: string
                  minLength: 1
                  maxLength: 1024
                x-kubernetes-list-type: atomic
                nullable: true
              subscription:
                description: A pattern for the names of shared subscriptions.
                type: string
                minLength: 1
                maxLength: 1024
                nullable: true
              subscriptions:
                description: Several patterns in place of `subscription`.
                type: array
                minItems: 1
                maxItems: 1000
                items:
                  type: string
                  minLength: 1
                  maxLength: 1024
                x-kubernetes-list-type: atomic
                nullable: true
              except:
                description: Patterns for destinations that this policy does not match after all.
                type: array
                maxItems: 10000
                items:
                  type: string
                  minLength: 1
                  maxLength: 1024
                x-kubernetes-list-type: atomic
                nullable: true
              actions:
                description: 'Topic: Publish, Subscribe, Configure. Queue: Send, Receive, Browse, Configure. Subscription:
                  Control, Receive.'
                type: array
                minItems: 1
                maxItems: 6
                items:
                  type: string
                  enum:
                  - Publish
                  - Subscribe
                  - Send
                  - Receive
                  - Browse
                  - Control
                  - Configure
                x-kubernetes-list-type: atomic
              clients:
                description: The clients to whom it is granted. Every criterion given must hold; within a list, one entry
                  must match.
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
              contentTypes:
                description: If given, a message of any other MIME type is filtered.
                type: array
                minItems: 1
                maxItems: 64
                items:
                  type: string
                  maxLength: 255
                x-kubernetes-list-type: atomic
                nullable: true
              schema:
                description: Filters read the content as this Protobuf message, unless its `topics` entry has a `schema`.
                type: object
                required:
                - name
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  name:
                    description: A MessageSchema of the format Protobuf. If it does not exist, filters that need it fail.
                    type: string
                    maxLength: 253
                  message:
                    description: The full name of the type, such as `radar.Track`. It may be left out if the definition has
                      only one.
                    type: string
                    minLength: 1
                    maxLength: 1024
                    nullable: true
                nullable: true
              contentEncoding:
                description: How the content is compressed, unless its `topics` entry says. Defaults to the message's `content-encoding`.
                type: string
                enum:
                - gzip
                - deflate
                - zstd
                - identity
                nullable: true
              filters:
                description: AccessFilters to run, in order, after the endpoint's. If one does not exist, traffic that needs
                  it fails.
                type: array
                maxItems: 64
                items:
                  type: string
                  maxLength: 253
                x-kubernetes-list-type: atomic
                nullable: true
              maxMessages:
                description: How many messages may wait for one subscription. Without it nothing is discarded, and the broker
                  waits.
                type: integer
                minimum: 1
                maximum: 1000000000
                nullable: true
              maxMessagesBehavior:
                description: Whether a full subscription keeps its oldest messages (RejectNewMessages) or its newest. Defaults
                  to `RejectNewMessages`.
                type: string
                enum:
                - RejectNewMessages
                - DiscardOldMessages
                nullable: true
              maxMessagesTimeToLive:
                description: Caps the expiry of the messages and wills that this policy lets a client publish. At least 1s.
                type: string
                maxLength: 64
                nullable: true
              disconnectedClientNotification:
                description: Whether to report the messages that arrive for a durable subscription while its client is away.
                  Defaults to `false`.
                type: boolean
                nullable: true
              rateLimit:
                description: How fast each client may publish or send. The excess is refused, or slowed where a protocol cannot
                  refuse.
                type: object
                required:
                - messages
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  messages:
                    description: How many messages a client may send in each period.
                    type: integer
                    minimum: 1
                    maximum: 1000000000
                  per:
                    description: The period. Defaults to `1s`.
                    type: string
                    maxLength: 64
                    nullable: true
                  burst:
                    description: How many messages a client may send at once after a pause. Defaults to `messages`.
                    type: integer
                    minimum: 1
                    maximum: 1000000000
                    nullable: true
                nullable: true
              endpoints:
                description: Endpoints to which this policy attaches itself, if one of their `delegations` covers it.
                type: array
                maxItems: 16
                items:
                  description: An endpoint to which a policy attaches itself.
                  type: object
                  required:
                  - name
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    name:
                      description: The endpoint's name.
                      type: string
                      maxLength: 253
                    namespace:
                      description: The endpoint's namespace. Defaults to the policy's own.
                      type: string
                      maxLength: 253
                      nullable: true
                x-kubernetes-list-type: atomic
                nullable: true
              priority:
                description: 'Its place among the policies that its namespace attaches: lower goes first, and ties go by name.
                  Defaults to `100`.'
                type: integer
                minimum: -1000000
                maximum: 1000000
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
                  Attached: every endpoint in `endpoints` has taken it; absent if it names none. Ready: this generation is
                  in force on every gateway that uses it, and there is at least one.'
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
