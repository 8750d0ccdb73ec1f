apiVersion: sluicegate.io/v1
kind: AccessFilter
metadata:
  name: valid-position
spec:
  type: JSONSchema
  stages: [Publish]
  query: |
    {
      "type": "object",
      "required": ["callsign", "lat", "lon"],
      "properties": {
        "callsign": {"type": "string", "maxLength": 8},
        "lat": {"type": "number", "minimum": -90, "maximum": 90},
        "lon": {"type": "number", "minimum": -180, "maximum": 180},
        "heading": {"type": "number", "minimum": 0, "maximum": 360}
      }
    }
---
# All aircraft share one topic, so only the content can show that one speaks in another's name.
apiVersion: sluicegate.io/v1
kind: AccessFilter
metadata:
  name: own-callsign
spec:
  type: Selector
  stages: [Publish]
  query: content.callsign = client.user
