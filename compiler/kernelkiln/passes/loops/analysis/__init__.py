"""What can be proved of scalar loops: the ranges of their integers, and their dependences."""
