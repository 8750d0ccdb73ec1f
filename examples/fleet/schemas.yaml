apiVersion: sluicegate.io/v1
kind: MessageSchema
metadata:
  name: van
spec:
  format: Protobuf
  id: fleet/van.proto
  schemas: [person]
  definition: |
    syntax = "proto3";
    package fleet;
    import "fleet/person.proto";

    message Van {
      enum State { MOVING = 0; PARKED = 1; }
      string plate = 1;
      State state = 2;
      double lat = 3;
      double lon = 4;
      Person driver = 5;
    }
---
apiVersion: sluicegate.io/v1
kind: MessageSchema
metadata:
  name: person
spec:
  format: Protobuf
  id: fleet/person.proto
  definition: |
    syntax = "proto3";
    package fleet;

    message Person {
      string name = 1;
      uint32 hours_on_duty = 2;
    }
