"""Flows: the questions and steps that follow a key that acts on a host.

A flow that changes a host gets the PlanDialogs, the Selection, and the hosts to act on: those that
`space` has selected, or else the one under the cursor.
"""
