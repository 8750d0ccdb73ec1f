openapi: 3.1.0
info:
  title: Sluicegate
  summary: Topics and queues over HTTP, under the same policies and filters as every other protocol.
  license: {name: Apache-2.0, identifier: Apache-2.0}
security: [{}, {basic: []}, {bearer: []}]
paths:
  /topics/{topic}:
    parameters:
      - name: topic
        in: path
        required: true
        description: A topic, or for GET a topic filter. Slashes may stay as they are; write `#` as `%23`.
        schema: {type: string, minLength: 1, examples: [track/d1]}
      - $ref: "#/components/parameters/clientID"
    post:
      operationId: publish
      summary: Publish a message
      description: Needs Publish on the topic. The request's Content-Type is the message's.
      parameters:
        - name: qos
          in: query
          description: Lowered to the highest that the broker takes.
          schema: {type: integer, minimum: 0, maximum: 2, default: 1}
        - name: retain
          in: query
          description: With empty content, this deletes the retained message.
          schema: {type: boolean, default: false}
        - $ref: "#/components/parameters/expiry"
        - $ref: "#/components/parameters/property"
      requestBody: {$ref: "#/components/requestBodies/content"}
      responses: &written
        "204": {description: The broker has the message.}
        "408": {$ref: "#/components/responses/tooSlow"}
        "413": {$ref: "#/components/responses/tooLarge"}
        "415": {$ref: "#/components/responses/encoded"}
        "422": {$ref: "#/components/responses/filtered"}
        "429": {$ref: "#/components/responses/overRate"}
        <<: &problems
          "400": {$ref: "#/components/responses/malformed"}
          "401": {$ref: "#/components/responses/unknown"}
          "403": {$ref: "#/components/responses/denied"}
          "404": {$ref: "#/components/responses/noRoute"}
          "501": {$ref: "#/components/responses/unable"}
          "502": {$ref: "#/components/responses/brokerDown"}
          "503": {$ref: "#/components/responses/unavailable"}
          "504": {$ref: "#/components/responses/brokerSilent"}
    get:
      operationId: getTopics
      summary: Get the retained messages, or follow all messages
      description: Needs Subscribe on the filter. Each message is also authorized by its own topic.
      parameters:
        - $ref: "#/components/parameters/filter"
        - $ref: "#/components/parameters/limit"
      responses: &topics
        "200":
          description: The retained messages; or with `Accept` naming `text/event-stream`, an endless stream.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Messages"}
            text/event-stream:
              schema:
                type: string
                description: >-
                  Each unnamed event holds one Message as JSON, the retained ones first. If the gateway ends the
                  stream, the last event is named `problem` and holds a Problem.
        "422": {$ref: "#/components/responses/filtered"}
        <<: *problems
  /topics:
    get:
      operationId: queryTopics
      summary: The same, for the topics that a query selects
      parameters:
        - name: xpath
          in: query
          required: true
          description: An XPath 1.0 expression over the endpoint's `topics` entries.
          schema: {type: string, minLength: 1, maxLength: 4096, examples: [//Track]}
        - $ref: "#/components/parameters/filter"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/clientID"
      responses: *topics
  /queues/{queue}:
    parameters:
      - {name: queue, in: path, required: true, schema: {type: string, minLength: 1, examples: [orders]}}
      - $ref: "#/components/parameters/clientID"
    post:
      operationId: send
      summary: Send a persistent message to a queue
      description: Needs Send on the queue. The request's Content-Type is the message's.
      parameters:
        - $ref: "#/components/parameters/expiry"
        - $ref: "#/components/parameters/property"
      requestBody: {$ref: "#/components/requestBodies/content"}
      responses: *written
    get:
      operationId: browse
      summary: List a queue's messages without consuming them
      description: Needs Browse on the queue, and a broker that can browse.
      parameters:
        - $ref: "#/components/parameters/filter"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: The messages, in the queue's order.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Messages"}
        "422": {$ref: "#/components/responses/filtered"}
        <<: *problems
  /subscriptions/{subscription}:
    delete:
      operationId: endSubscription
      summary: End a shared subscription for all its members
      description: Needs Control on the name.
      parameters:
        - {name: subscription, in: path, required: true, schema: {type: string, minLength: 1, examples: [workers]}}
        - $ref: "#/components/parameters/clientID"
      responses:
        "204": {description: "It has ended, or did not exist."}
        <<: *problems
components:
  securitySchemes:
    basic: {type: http, scheme: basic, description: "A login at the broker, or a token as the password."}
    bearer: {type: http, scheme: bearer, bearerFormat: JWT, description: A token from a listed issuer.}
  parameters:
    clientID:
      name: Client-ID
      in: header
      description: The client ID that policies see. It takes over no MQTT session.
      schema: {type: string}
    filter:
      name: filter
      in: query
      description: Rules, each `Type:query`, `Type@version:query` or `!Type:query`. All must pass.
      schema:
        type: array
        maxItems: 8
        items: {type: string, maxLength: 4096, pattern: "^[^:]+:"}
        examples: [["Selector:content.lat < 50"]]
    limit:
      name: limit
      in: query
      description: The most messages to list. Not for event streams.
      schema: {type: integer, minimum: 1, maximum: 10000, default: 10000}
    expiry:
      name: expiry
      in: query
      description: Seconds after which the broker drops the message. The policy's `maxMessagesTimeToLive` caps it.
      schema: {type: integer, minimum: 1, maximum: 4294967295}
    property:
      name: property
      in: query
      description: User properties or headers, each `NAME=VALUE`.
      schema:
        type: array
        maxItems: 128
        items: {type: string, pattern: "^[^=]+="}
        examples: [[region=eu]]
  requestBodies:
    content:
      description: The content, of any type.
      content:
        "*/*":
          schema: {type: string, format: binary}
  schemas:
    Messages:
      type: object
      required: [messages, truncated]
      properties:
        messages: {type: array, maxItems: 10000, items: {$ref: "#/components/schemas/Message"}}
        truncated: {type: boolean, description: "True if the list was cut at `limit`, at 16 MiB or after 10 s."}
    Message:
      type: object
      required: [contentType, properties]
      properties:
        topic: {type: string}
        queue: {type: string}
        contentType: {type: string}
        properties: {type: object, additionalProperties: {type: string}}
        content: {type: string, description: "The content, if it is UTF-8."}
        contentBase64: {type: string, contentEncoding: base64, description: "The content, if it is not."}
      allOf:
        - oneOf: [{required: [topic]}, {required: [queue]}]
        - oneOf: [{required: [content]}, {required: [contentBase64]}]
    Problem:
      type: object
      required: [type, title, status, detail]
      properties:
        type: {type: string, format: uri-reference}
        title: {type: string}
        status: {type: integer}
        detail: {type: string, description: The reason.}
        policy: {type: string, description: The policy whose limit or filter refused the message.}
        filter: {type: string, description: The filter that refused the message.}
  responses:
    malformed:
      description: A name, parameter, rule or query is malformed.
      content: &problem
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    unknown:
      description: The credentials are missing, wrong or expired.
      headers:
        WWW-Authenticate: {required: true, schema: {type: string}}
      content: *problem
    denied: {description: "No policy grants it, or the broker itself denies it.", content: *problem}
    noRoute: {description: The path names nothing., content: *problem}
    tooSlow: {description: The content came too slowly., content: *problem}
    tooLarge: {description: "The content is over `limits.maxMessageSize`, or the broker's limit.", content: *problem}
    encoded: {description: The request has a Content-Encoding., content: *problem}
    filtered: {description: "A filter rejected the message, or failed on it.", content: *problem}
    overRate:
      description: Over the policy's rate limit, or the broker's quota.
      headers:
        Retry-After: {schema: {type: integer}, description: Seconds until the policy allows another.}
      content: *problem
    unable: {description: This broker cannot do it., content: *problem}
    brokerDown: {description: "The broker is unreachable, or failed.", content: *problem}
    unavailable: {description: "Too many connections, or token keys or state are out of reach.", content: *problem}
    brokerSilent: {description: The broker did not answer in time. It may still have the message., content: *problem}
