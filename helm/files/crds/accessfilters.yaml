# Generated from the models by `python -m sluicegate_operator.schema`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: accessfilters.sluicegate.io
spec:
  group: sluicegate.io
  names:
    kind: AccessFilter
    listKind: AccessFilterList
    plural: accessfilters
    singular: accessfilter
    shortNames:
    - afilter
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
    - name: Type
      type: string
      jsonPath: .spec.type
      priority: 0
    - name: Mode
      type: string
      jsonPath: .spec.mode
      priority: 1
    - name: Accepted
      type: string
      jsonPath: .status.conditions[?(@.type=="Accepted")].status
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
        description: Which content may pass. Endpoints and messaging policies list filters by name.
        type: object
        required:
        - spec
        x-kubernetes-preserve-unknown-fields: true
        properties:
          apiVersion:
            description: sluicegate.io/v1
            type: string
          kind:
            description: AccessFilter
            type: string
          metadata:
            type: object
          spec:
            description: Which content may pass. Endpoints and messaging policies list filters by name.
            type: object
            required:
            - type
            - query
            x-kubernetes-preserve-unknown-fields: true
            properties:
              type:
                description: A built-in filter type, or one that a plugin adds.
                type: string
                minLength: 1
                maxLength: 1024
              version:
                description: Picks one of several installed versions of the type. Defaults to the highest.
                x-kubernetes-preserve-unknown-fields: true
                maxLength: 4096
                nullable: true
              query:
                description: What to look for, in the language of the type.
                x-kubernetes-preserve-unknown-fields: true
                maxLength: 262144
              options:
                description: Settings for the type, such as the namespace prefixes of an XPath.
                type: object
                maxProperties: 64
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
                  maxLength: 4096
                  nullable: true
                nullable: true
              schemas:
                description: The MessageSchemas that the query of a JSONSchema or XMLSchema refers to. If one does not exist,
                  it fails.
                type: array
                maxItems: 64
                items:
                  type: string
                  maxLength: 253
                x-kubernetes-list-type: atomic
                nullable: true
              secretName:
                description: 'For Mask: a Secret whose key `key` turns each value into a pseudonym, its HMAC-SHA-256.'
                type: string
                maxLength: 253
                nullable: true
              negate:
                description: Pass what does not match. Content that the filter cannot read is still an error. Defaults to
                  `false`.
                type: boolean
                nullable: true
              mimeTypes:
                description: The filter sees messages of these MIME types, and mislabelled JSON or XML. Defaults to those
                  of its type.
                type: array
                minItems: 1
                maxItems: 64
                items:
                  type: string
                  maxLength: 255
                x-kubernetes-list-type: atomic
                nullable: true
              stages:
                description: When the filter runs. Defaults to both stages. A type that transforms defaults to Deliver, or
                  to Publish in a policy that grants no reading.
                type: array
                minItems: 1
                maxItems: 2
                items:
                  type: string
                  enum:
                  - Publish
                  - Deliver
                x-kubernetes-list-type: atomic
                nullable: true
              onReject:
                description: What becomes of a message that the filter rejects. Defaults to Drop.
                type: string
                enum:
                - Drop
                - DeadLetter
                nullable: true
              onError:
                description: What becomes of a message that the filter cannot judge. Disconnect acknowledges nothing. Defaults
                  to Drop for content that cannot be read. A message on which a plugin itself fails stays with its sender.
                type: string
                enum:
                - Drop
                - DeadLetter
                - Disconnect
                nullable: true
              timeout:
                description: 'For an async plugin: how long it may take. No answer by then is the plugin''s fault. Defaults
                  to 1s.'
                type: string
                maxLength: 64
                nullable: true
              deadLetter:
                description: Where this filter's dead letters go. Defaults to the endpoint's `deadLetter`. Give exactly one
                  of `topic` and `queue`.
                type: object
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: '(has(self.topic) ? 1 : 0) + (has(self.queue) ? 1 : 0) == 1'
                  message: give exactly one of topic, queue
                properties:
                  topic:
                    description: A topic. Only a policy that names it without wildcards grants reading it, and none grants
                      writing.
                    type: string
                    minLength: 1
                    maxLength: 1024
                    nullable: true
                  queue:
                    description: A queue, protected in the same way. It needs `broker.stomp` or `broker.amqp`.
                    type: string
                    minLength: 1
                    maxLength: 1024
                    nullable: true
                nullable: true
              mode:
                description: Audit passes, unchanged, what this filter would have stopped, and logs and counts it. Defaults
                  to `Enforce`.
                type: string
                enum:
                - Enforce
                - Audit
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
                description: 'Accepted: the spec is valid. Ready: this generation is in force on every gateway that uses it,
                  and there is at least one.'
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
