"""Groups the ops that can share a pass over memory."""
