# A policy's meaning depends on other files, so each hook reads a whole directory: give it in `args`.
- id: sluicegate-check
  name: sluicegate check
  description: Finds faults in Sluicegate manifests, and policies that are shadowed, too broad or easy to get around.
  entry: sluicegate check --strict
  args: ["."]
  language: python
  pass_filenames: false
  types_or: [yaml, json]
- id: sluicegate-test
  name: sluicegate test
  description: Runs the PolicyTests among Sluicegate manifests.
  entry: sluicegate test
  args: ["."]
  language: python
  pass_filenames: false
  types_or: [yaml, json]
