"""Generates the CRDs and the resource reference from the models: `python -m sluicegate_operator.schema`."""
