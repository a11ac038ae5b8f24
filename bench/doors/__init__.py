"""The interfaces that users call, each beside the like interface of a peer.

`contender` says what a door is. `embedded` has the doors of libraries, `programs` those of
commands, and `served` those behind sockets. `__main__` times one door.
"""
