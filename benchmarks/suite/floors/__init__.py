"""The least time that a case could take. They are timed in this process, between the contenders."""
