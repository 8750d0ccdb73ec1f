# A client's ID must be its user name, so nobody is anonymous and nobody can take over another's session.
apiVersion: sluicegate.io/v1
kind: ConnectionPolicy
metadata:
  name: signed-in
spec:
  clients:
    clientIDs: ["${UserID}"]
---
# An aircraft signs in with its callsign. It may report, and may not watch the others.
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata:
  name: aircraft
spec:
  topic: Track
  actions: [Publish]
  clients:
    userIDs: ["SG*"]
  contentTypes: [application/json]
  filters: [valid-position, own-callsign]
---
# Take a name off this list, and that controller's positions stop at once.
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata:
  name: controllers
spec:
  topic: Track
  actions: [Subscribe]
  clients:
    userIDs: [west, east]
