# Generated from the models by `python -m sluicegate_operator.schema`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: messageschemas.sluicegate.io
spec:
  group: sluicegate.io
  names:
    kind: MessageSchema
    listKind: MessageSchemaList
    plural: messageschemas
    singular: messageschema
    shortNames:
    - mschema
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
    - name: Format
      type: string
      jsonPath: .spec.format
      priority: 0
    - name: ID
      type: string
      jsonPath: .spec.id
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
        description: A definition of content that policies, topics, filters and other schemas share.
        type: object
        required:
        - spec
        x-kubernetes-preserve-unknown-fields: true
        properties:
          apiVersion:
            description: sluicegate.io/v1
            type: string
          kind:
            description: MessageSchema
            type: string
          metadata:
            type: object
          spec:
            description: A definition of content that policies, topics, filters and other schemas share.
            type: object
            required:
            - format
            - definition
            x-kubernetes-preserve-unknown-fields: true
            properties:
              format:
                description: The language of the definition.
                type: string
                enum:
                - Protobuf
                - JSONSchema
                - XMLSchema
              id:
                description: What an `import`, `$ref` or `schemaLocation` calls it. Defaults to its name.
                type: string
                minLength: 1
                maxLength: 1024
                nullable: true
              definition:
                description: The text of a `.proto` file, a JSON Schema or an XSD.
                type: string
                minLength: 1
                maxLength: 262144
              schemas:
                description: The MessageSchemas that it refers to, all of its own format.
                type: array
                maxItems: 64
                items:
                  type: string
                  maxLength: 253
                x-kubernetes-list-type: atomic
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
