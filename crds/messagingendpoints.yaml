# Generated from the models by `python -m sluicegate_operator.schema`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: messagingendpoints.sluicegate.io
spec:
  group: sluicegate.io
  names:
    kind: MessagingEndpoint
    listKind: MessagingEndpointList
    plural: messagingendpoints
    singular: messagingendpoint
    shortNames:
    - mep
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
    - name: Mode
      type: string
      jsonPath: .spec.mode
      priority: 1
    - name: Gateways
      type: integer
      jsonPath: .status.gateways
      priority: 0
    - name: Updated
      type: integer
      jsonPath: .status.updatedGateways
      priority: 0
    - name: Revision
      type: string
      jsonPath: .status.revision
      priority: 0
    - name: Accepted
      type: string
      jsonPath: .status.conditions[?(@.type=="Accepted")].status
      priority: 0
    - name: ResolvedRefs
      type: string
      jsonPath: .status.conditions[?(@.type=="ResolvedRefs")].status
      priority: 0
    - name: Programmed
      type: string
      jsonPath: .status.conditions[?(@.type=="Programmed")].status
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
        description: 'One gateway configuration: where it listens, which broker it guards, and which policies it enforces.'
        type: object
        required:
        - spec
        x-kubernetes-preserve-unknown-fields: true
        properties:
          apiVersion:
            description: sluicegate.io/v1
            type: string
          kind:
            description: MessagingEndpoint
            type: string
          metadata:
            type: object
          spec:
            description: 'One gateway configuration: where it listens, which broker it guards, and which policies it enforces.'
            type: object
            required:
            - listeners
            - broker
            x-kubernetes-preserve-unknown-fields: true
            properties:
              listeners:
                description: The ports on which clients connect.
                type: array
                minItems: 1
                maxItems: 32
                items:
                  description: One port.
                  type: object
                  required:
                  - name
                  - protocol
                  - port
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    name:
                      description: Unique in the endpoint. Client criteria can refer to it.
                      type: string
                      maxLength: 253
                    protocol:
                      description: What clients speak here.
                      type: string
                      enum: &id002
                      - MQTT
                      - STOMP
                      - HTTP
                      - AMQP
                    port:
                      description: The TCP port.
                      type: integer
                      minimum: 1
                      maximum: 65535
                    address:
                      description: The address to listen on. Defaults to `--bind`, which in a pod is every address.
                      type: string
                      maxLength: 64
                      nullable: true
                    transport:
                      description: What carries MQTT or STOMP. Defaults to `TCP`.
                      type: string
                      enum:
                      - TCP
                      - WebSocket
                      nullable: true
                    tls:
                      description: Turns TLS on.
                      type: object
                      required:
                      - secretName
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        secretName:
                          description: The Secret that holds the server's `tls.crt` and `tls.key`. A rotated Secret takes
                            effect by itself.
                          type: string
                          maxLength: 253
                        clientCertificate:
                          description: Whether clients show a certificate. A verified one gives the common name, and its `O`
                            values as groups. Defaults to `None`.
                          type: string
                          enum:
                          - None
                          - Optional
                          - Required
                          nullable: true
                        clientCASecretName:
                          description: The Secret whose `ca.crt` signs client certificates. Required unless `clientCertificate`
                            is None.
                          type: string
                          maxLength: 253
                          nullable: true
                        minVersion:
                          description: 'The oldest version of TLS that a client may use: 1.2 or 1.3. Defaults to `1.2`.'
                          type: string
                          enum:
                          - '1.2'
                          - '1.3'
                          nullable: true
                        ciphers:
                          description: The ciphers of TLS 1.2, as an OpenSSL list. Those of TLS 1.3 are fixed.
                          type: string
                          minLength: 1
                          maxLength: 1024
                          nullable: true
                      nullable: true
                    proxyProtocol:
                      description: Takes the client's address from a trusted load balancer.
                      type: object
                      required:
                      - trustedAddresses
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        trustedAddresses:
                          description: 'The load balancers: addresses, CIDR blocks or ranges. They must send a header, and
                            nobody else may.'
                          type: array
                          minItems: 1
                          maxItems: 10000
                          items:
                            type: string
                            maxLength: 100
                          x-kubernetes-list-type: atomic
                      nullable: true
                    origins:
                      description: Origins, besides this host, whose web pages may use their visitors' addresses and certificates.
                      type: array
                      maxItems: 256
                      items:
                        type: string
                        maxLength: 300
                      x-kubernetes-list-type: atomic
                      nullable: true
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - name
              broker:
                description: The broker behind the gateway.
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  flavor:
                    description: How the broker spells destinations. STOMP needs another than Generic. Left out, it is Generic,
                      but a broker that answers as RabbitMQ does gets no topic with `.` or `*`.
                    type: string
                    enum:
                    - Generic
                    - RabbitMQ
                    - ActiveMQ
                    - Artemis
                    nullable: true
                  mqtt:
                    description: Where the broker speaks MQTT.
                    type: object
                    required:
                    - port
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      host:
                        description: The broker's name or address. Defaults to `127.0.0.1`.
                        type: string
                        pattern: ^[A-Za-z0-9_.:%-]+$
                        maxLength: 253
                        nullable: true
                      port:
                        description: The broker's TCP port.
                        type: integer
                        minimum: 1
                        maximum: 65535
                      tls:
                        description: Turns TLS on; `{}` trusts the system's authorities.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          caSecretName:
                            description: The Secret whose `ca.crt` signs the broker's certificate. Defaults to the system's
                              authorities.
                            type: string
                            maxLength: 253
                            nullable: true
                          secretName:
                            description: The Secret that holds a `tls.crt` and `tls.key` to show the broker.
                            type: string
                            maxLength: 253
                            nullable: true
                          serverName:
                            description: The name that the broker's certificate must bear. Defaults to `host`.
                            type: string
                            pattern: ^[A-Za-z0-9_.:%-]+$
                            maxLength: 253
                            nullable: true
                        nullable: true
                      version:
                        description: 'What the gateway speaks to the broker: 5, or 3.1.1 for a broker without it. MQTT 5 clients
                          need 5. Defaults to `5`.'
                        x-kubernetes-int-or-string: true
                        maxLength: 5
                        nullable: true
                    nullable: true
                  stomp:
                    description: Where the broker speaks STOMP.
                    type: object
                    required: &id001
                    - port
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      host:
                        description: The broker's name or address. Defaults to `127.0.0.1`.
                        type: string
                        pattern: ^[A-Za-z0-9_.:%-]+$
                        maxLength: 253
                        nullable: true
                      port:
                        description: The broker's TCP port.
                        type: integer
                        minimum: 1
                        maximum: 65535
                      tls:
                        description: Turns TLS on; `{}` trusts the system's authorities.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          caSecretName:
                            description: The Secret whose `ca.crt` signs the broker's certificate. Defaults to the system's
                              authorities.
                            type: string
                            maxLength: 253
                            nullable: true
                          secretName:
                            description: The Secret that holds a `tls.crt` and `tls.key` to show the broker.
                            type: string
                            maxLength: 253
                            nullable: true
                          serverName:
                            description: The name that the broker's certificate must bear. Defaults to `host`.
                            type: string
                            pattern: ^[A-Za-z0-9_.:%-]+$
                            maxLength: 253
                            nullable: true
                        nullable: true
                    nullable: true
                  amqp:
                    description: Where the broker, which must be RabbitMQ, speaks AMQP 0-9-1.
                    type: object
                    required: *id001
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      host:
                        description: The broker's name or address. Defaults to `127.0.0.1`.
                        type: string
                        pattern: ^[A-Za-z0-9_.:%-]+$
                        maxLength: 253
                        nullable: true
                      port:
                        description: The broker's TCP port.
                        type: integer
                        minimum: 1
                        maximum: 65535
                      tls:
                        description: Turns TLS on; `{}` trusts the system's authorities.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          caSecretName:
                            description: The Secret whose `ca.crt` signs the broker's certificate. Defaults to the system's
                              authorities.
                            type: string
                            maxLength: 253
                            nullable: true
                          secretName:
                            description: The Secret that holds a `tls.crt` and `tls.key` to show the broker.
                            type: string
                            maxLength: 253
                            nullable: true
                          serverName:
                            description: The name that the broker's certificate must bear. Defaults to `host`.
                            type: string
                            pattern: ^[A-Za-z0-9_.:%-]+$
                            maxLength: 253
                            nullable: true
                        nullable: true
                    nullable: true
                  credentialsSecretName:
                    description: The Secret, with keys `username` and `password`, that holds the gateway's own login.
                    type: string
                    maxLength: 253
                    nullable: true
                  allowRemoteGuest:
                    description: Whether `guest` and nameless logins may reach a RabbitMQ on loopback from clients that are
                      elsewhere. Defaults to `false`.
                    type: boolean
                    nullable: true
                  ignoreColonsInUserNames:
                    description: Set it if RabbitMQ has `mqtt.ignore_colons_in_username`, and so reads no virtual host out
                      of a user name. Defaults to `false`.
                    type: boolean
                    nullable: true
              authentication:
                description: How the gateway learns who a client is. Client certificates are set on each listener.
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  passwords:
                    description: Broker declares that the broker checks passwords, so that a user name it accepts counts as
                      the user. Defaults to `None`.
                    type: string
                    enum:
                    - None
                    - Broker
                    nullable: true
                  groups:
                    description: For each group, its users.
                    type: object
                    maxProperties: 10000
                    additionalProperties:
                      type: array
                      maxItems: 10000
                      items:
                        type: string
                        minLength: 1
                        maxLength: 1024
                      x-kubernetes-list-type: atomic
                      nullable: true
                    nullable: true
                  jwt:
                    description: Issuers whose tokens are accepted as a password or bearer token.
                    type: array
                    maxItems: 32
                    items:
                      description: An issuer of JSON Web Tokens. Give exactly one of `jwksURL` and `secretName`.
                      type: object
                      required:
                      - issuer
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - rule: '(has(self.jwksURL) ? 1 : 0) + (has(self.secretName) ? 1 : 0) == 1'
                        message: give exactly one of jwksURL, secretName
                      properties:
                        issuer:
                          description: The `iss` claim of its tokens.
                          type: string
                          minLength: 1
                          maxLength: 1024
                        audience:
                          description: A value that the audience claim must hold. Give exactly one of `audience` and `audiences`.
                          type: string
                          minLength: 1
                          maxLength: 1024
                          nullable: true
                        audiences:
                          description: Values of which the audience claim must hold one.
                          type: array
                          minItems: 1
                          maxItems: 64
                          items:
                            type: string
                            minLength: 1
                            maxLength: 1024
                          x-kubernetes-list-type: atomic
                          nullable: true
                        audienceClaim:
                          description: The claim that gives the audience, as a list or as one string. Dots step into nested
                            claims. Defaults to `aud`.
                          type: string
                          minLength: 1
                          maxLength: 1024
                          nullable: true
                        jwksURL:
                          description: 'Where the issuer publishes its keys: an https URL, or http on loopback. Redirects
                            are not followed.'
                          type: string
                          minLength: 1
                          maxLength: 1024
                          nullable: true
                        secretName:
                          description: The Secret whose `jwks.json` holds the issuer's keys.
                          type: string
                          maxLength: 253
                          nullable: true
                        caSecretName:
                          description: The Secret whose `ca.crt` signs the certificate of `jwksURL`. Defaults to the system's
                            authorities.
                          type: string
                          maxLength: 253
                          nullable: true
                        userClaim:
                          description: The claim that gives the user. Dots step into nested claims. A token without it is
                            refused. Defaults to `sub`.
                          type: string
                          minLength: 1
                          maxLength: 1024
                          nullable: true
                        groupsClaim:
                          description: The claim that gives the groups, as a list, one string or an object's keys. Dots step
                            into nested claims. Defaults to `groups`.
                          type: string
                          minLength: 1
                          maxLength: 1024
                          nullable: true
                        userPrefix:
                          description: Put before the user, to keep it apart from the users of other issuers. With several,
                            each states one.
                          type: string
                          maxLength: 256
                          nullable: true
                        groupsPrefix:
                          description: Put before each group.
                          type: string
                          maxLength: 256
                          nullable: true
                        groupsTrimPrefix:
                          description: Taken off each group that begins with it, before `groupsPrefix` is added. Keycloak's
                            groups begin with `/`.
                          type: string
                          maxLength: 256
                          nullable: true
                    x-kubernetes-list-type: atomic
                    nullable: true
                nullable: true
              blockedClients:
                description: Whoever matches an entry may not connect, whatever the policies say.
                type: array
                maxItems: 10000
                items:
                  description: Which clients are meant. Every criterion given must hold; within a list, one entry must match.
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
                        enum: *id002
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
                x-kubernetes-list-type: atomic
                nullable: true
              connectionPolicies:
                description: ConnectionPolicies, in order. One that does not exist grants nothing.
                type: array
                maxItems: 20000
                items:
                  type: string
                  maxLength: 253
                x-kubernetes-list-type: atomic
                nullable: true
              messagingPolicies:
                description: MessagingPolicies, in order. One that does not exist grants nothing.
                type: array
                maxItems: 20000
                items:
                  type: string
                  maxLength: 253
                x-kubernetes-list-type: atomic
                nullable: true
              filters:
                description: AccessFilters for all traffic, in order, before a policy's own. If one does not exist, all traffic
                  fails.
                type: array
                maxItems: 64
                items:
                  type: string
                  maxLength: 253
                x-kubernetes-list-type: atomic
                nullable: true
              delegations:
                description: Parts of the name space in which other namespaces write their own policies, in order, after those
                  listed.
                type: array
                maxItems: 1000
                items:
                  description: Lets policies in some namespaces attach themselves, if they stay inside these destinations
                    and actions.
                  type: object
                  required:
                  - name
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    name:
                      description: The name by which messages refer to it.
                      type: string
                      maxLength: 253
                    namespaces:
                      description: Patterns for the namespaces that it takes. Give this, `namespaceSelector`, or both, which
                        must then both hold.
                      type: array
                      minItems: 1
                      maxItems: 1024
                      items:
                        type: string
                        minLength: 1
                        maxLength: 1024
                      x-kubernetes-list-type: atomic
                      nullable: true
                    namespaceSelector:
                      description: The labels of the namespaces that it takes. Everything in it must hold.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        matchLabels:
                          description: Labels that must have these values.
                          type: object
                          minProperties: 1
                          maxProperties: 64
                          additionalProperties:
                            type: string
                            maxLength: 63
                            nullable: true
                          nullable: true
                        matchExpressions:
                          description: Further conditions on labels.
                          type: array
                          minItems: 1
                          maxItems: 64
                          items:
                            description: A condition on one label.
                            type: object
                            required:
                            - key
                            - operator
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              key:
                                description: The label's name.
                                type: string
                                minLength: 1
                                maxLength: 1024
                              operator:
                                description: NotIn also holds where the label is absent.
                                type: string
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                              values:
                                description: The values for In and NotIn.
                                type: array
                                maxItems: 256
                                items:
                                  type: string
                                  maxLength: 63
                                x-kubernetes-list-type: atomic
                                nullable: true
                          x-kubernetes-list-type: atomic
                          nullable: true
                      nullable: true
                    topics:
                      description: Patterns for the topics that it hands out. Their only variable is `${Namespace}`, the policy's
                        namespace.
                      type: array
                      maxItems: 64
                      items:
                        type: string
                        minLength: 1
                        maxLength: 1024
                      x-kubernetes-list-type: atomic
                      nullable: true
                    exchanges:
                      description: Patterns for RabbitMQ's exchanges, likewise. The topics are handed out on each of these.
                        Defaults to `["amq.topic"]`.
                      type: array
                      minItems: 1
                      maxItems: 64
                      items:
                        type: string
                        minLength: 1
                        maxLength: 1024
                      x-kubernetes-list-type: atomic
                      nullable: true
                    queues:
                      description: Patterns for queues, likewise.
                      type: array
                      maxItems: 64
                      items:
                        type: string
                        minLength: 1
                        maxLength: 1024
                      x-kubernetes-list-type: atomic
                      nullable: true
                    subscriptions:
                      description: Patterns for the names of shared subscriptions, likewise.
                      type: array
                      maxItems: 64
                      items:
                        type: string
                        minLength: 1
                        maxLength: 1024
                      x-kubernetes-list-type: atomic
                      nullable: true
                    actions:
                      description: The actions that the policies may grant. Defaults to all but Configure.
                      type: array
                      minItems: 1
                      maxItems: 7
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
                      nullable: true
                    clients:
                      description: Criteria that a client must meet as well as the policy's own. Every criterion given must
                        hold; within a list, one entry must match.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        clientIDs:
                          description: Patterns for the client ID; they may hold variables. `*` alone is everyone, with or
                            without an ID.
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
                          description: Patterns for any one of the DNS names, URIs and e-mail addresses in a verified client
                            certificate.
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
                          description: SHA-256 fingerprints of verified client certificates, in hex. Colons and case do not
                            count.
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
                            enum: *id002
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
                          description: Patterns for RabbitMQ's virtual host, which is `/` where the client names none. Other
                            brokers have none.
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
                          description: For each token claim named, patterns for its value. Dots in a name step into nested
                            claims.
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
                      nullable: true
                    filters:
                      description: AccessFilters of the endpoint's namespace, which run before each policy's own.
                      type: array
                      maxItems: 64
                      items:
                        type: string
                        maxLength: 253
                      x-kubernetes-list-type: atomic
                      nullable: true
                    filterTypes:
                      description: The types that the policies' own filters may have. Defaults to the built-in types; an empty
                        list allows none.
                      type: array
                      maxItems: 64
                      items:
                        type: string
                        minLength: 1
                        maxLength: 1024
                      x-kubernetes-list-type: atomic
                      nullable: true
                    maxPolicies:
                      description: How many policies each namespace may attach. The newest give way. Defaults to `200`.
                      type: integer
                      minimum: 1
                      maximum: 1000000000
                      nullable: true
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - name
                nullable: true
              topics:
                description: Facts about topics. The first entry that matches a topic counts.
                type: array
                maxItems: 10000
                items:
                  description: Facts about some topics.
                  type: object
                  required:
                  - topic
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    topic:
                      description: A pattern for the topics, without variables.
                      type: string
                      minLength: 1
                      maxLength: 1024
                    contentType:
                      description: The MIME type of their messages. It overrides whatever label a publisher chooses.
                      type: string
                      maxLength: 255
                      nullable: true
                    schema:
                      description: Filters read their content as this Protobuf message, whatever a policy or a label says.
                      type: object
                      required:
                      - name
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        name:
                          description: A MessageSchema of the format Protobuf. If it does not exist, filters that need it
                            fail.
                          type: string
                          maxLength: 253
                        message:
                          description: The full name of the type, such as `radar.Track`. It may be left out if the definition
                            has only one.
                          type: string
                          minLength: 1
                          maxLength: 1024
                          nullable: true
                      nullable: true
                    contentEncoding:
                      description: How their content is compressed, whatever a policy or a message says.
                      type: string
                      enum:
                      - gzip
                      - deflate
                      - zstd
                      - identity
                      nullable: true
                    meta:
                      description: An XML fragment that describes them, for topic queries and plugins.
                      type: string
                      maxLength: 65536
                      nullable: true
                x-kubernetes-list-type: atomic
                nullable: true
              subscriberFilterTypes:
                description: The filter types that subscribers may use in rules of their own. An empty list turns rules off.
                  Defaults to `["ContentLength", "Contains", "Regex", "Selector", "XPath"]`.
                type: array
                maxItems: 64
                items:
                  type: string
                  minLength: 1
                  maxLength: 1024
                x-kubernetes-list-type: atomic
                nullable: true
              broadSubscriptions:
                description: Narrow accepts a subscription that no policy covers, and delivers only the topics that are granted.
                  Defaults to `Refuse`.
                type: string
                enum:
                - Refuse
                - Narrow
                nullable: true
              onRefusal:
                description: What an MQTT 3 publisher gets for a denied or filtered message, as its protocol cannot say no.
                  Defaults to `Acknowledge`.
                type: string
                enum:
                - Acknowledge
                - Disconnect
                nullable: true
              deadLetter:
                description: Where filters send dead letters, unless they name a destination of their own. Give exactly one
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
                  keep:
                    description: 'How many of all filters'' letters the state store keeps: the newest, within 256Mi. 0 keeps
                      none. Defaults to `10000`.'
                    type: integer
                    minimum: 0
                    maximum: 100000
                    nullable: true
                nullable: true
              notifications:
                description: Where and how often offline durable clients are reported.
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  topic:
                    description: Where reports go. Only a policy that names it without wildcards grants reading it, and none
                      grants writing. Defaults to `sluicegate/disconnected`.
                    type: string
                    minLength: 1
                    maxLength: 1024
                    nullable: true
                  interval:
                    description: How often to report. At least 1s. Defaults to `1m`.
                    type: string
                    maxLength: 64
                    nullable: true
                nullable: true
              mode:
                description: Audit passes, unchanged, what policies and filters would have refused, and logs and counts it.
                  Defaults to `Enforce`.
                type: string
                enum:
                - Enforce
                - Audit
                nullable: true
              limits:
                description: Bounds on message size and connections.
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  maxMessageSize:
                    description: The largest packet, frame or request body that a client may send, from 128 bytes to 255Mi.
                      Defaults to `4194304`.
                    x-kubernetes-int-or-string: true
                    maxLength: 32
                    nullable: true
                  maxConnections:
                    description: How many clients one gateway serves at once. The next is refused. Defaults to `50000`.
                    type: integer
                    minimum: 1
                    maximum: 1000000000
                    nullable: true
                  maxMemory:
                    description: 'All that one gateway holds for its clients: unfinished packets, waiting messages and parsed
                      content. The process needs 150Mi more, and 10Ki for each client. Defaults to what fits the container''s
                      memory limit, or else the machine.'
                    x-kubernetes-int-or-string: true
                    maxLength: 32
                    nullable: true
                nullable: true
              shutdown:
                description: How a gateway that is stopped ends its connections, and what becomes of their wills.
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  spread:
                    description: It ends them evenly over this time, and serves the rest meanwhile. At most 1h. Defaults to
                      `0s`.
                    type: string
                    maxLength: 64
                    nullable: true
                  wills:
                    description: Whether the broker publishes the wills of those connections. Defaults to `Fire`.
                    type: string
                    enum:
                    - Fire
                    - Withdraw
                    nullable: true
                  except:
                    description: Patterns, without variables, for the topics whose wills get the other treatment.
                    type: array
                    maxItems: 100
                    items:
                      type: string
                      minLength: 1
                      maxLength: 1024
                    x-kubernetes-list-type: atomic
                    nullable: true
                nullable: true
              state:
                description: Where gateways in pods keep state. Outside a cluster, `--state` says it. Give one field; the
                  default is an emptyDir.
                type: object
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: '(has(self.redisSecretName) ? 1 : 0) + (has(self.volumeName) ? 1 : 0) <= 1'
                  message: give at most one of redisSecretName, volumeName
                properties:
                  redisSecretName:
                    description: The Secret whose key `url` names a Redis or Valkey server that all replicas share.
                    type: string
                    maxLength: 253
                    nullable: true
                  volumeName:
                    description: A volume of the pod.
                    type: string
                    maxLength: 253
                    nullable: true
                nullable: true
              accessLog:
                description: Turns on the access log; `{}` will do. It goes to standard output, or to the file of `--access-log`.
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  interval:
                    description: For how long at most repeats are folded into one record. From 100ms to 1h. Defaults to `10s`.
                    type: string
                    maxLength: 64
                    nullable: true
                  onFull:
                    description: What happens while the output stalls. Wait stops traffic; Drop loses records, and later says
                      how many. Defaults to `Wait`.
                    type: string
                    enum:
                    - Wait
                    - Drop
                    nullable: true
                nullable: true
              telemetry:
                description: Sends the access records and spans to an OpenTelemetry collector.
                type: object
                required:
                - otlp
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  otlp:
                    description: Gets the access records as logs, and a span for each message whose `traceparent` property
                      is sampled.
                    type: object
                    required:
                    - url
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      url:
                        description: Its base URL, to which `/v1/logs` and `/v1/traces` are added. Redirects are not followed.
                        type: string
                        minLength: 1
                        maxLength: 1024
                      caSecretName:
                        description: The Secret whose `ca.crt` signs its certificate. Defaults to the system's authorities.
                        type: string
                        maxLength: 253
                        nullable: true
                      headersSecretName:
                        description: A Secret whose every key is sent as a request header, such as `Authorization`.
                        type: string
                        maxLength: 253
                        nullable: true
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
              - type: Programmed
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
                  Programmed: the ConfigMap is current, which does not promise that a gateway has loaded it. Ready: this generation
                  is in force on every gateway that uses it, and there is at least one.'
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
              revision:
                description: The hash of the compiled configuration, as gateways report it.
                type: string
                maxLength: 128
              gateways:
                description: How many gateways run for this endpoint.
                type: integer
                format: int64
                minimum: 0
              updatedGateways:
                description: How many of them run `revision`.
                type: integer
                format: int64
                minimum: 0
