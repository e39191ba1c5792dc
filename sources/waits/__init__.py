"""What a server waits for, as the kernel and the JVM show it. docs/waits.md has the method.

`sampler.WaitSampler` is the way in. `sockets` reads the kernel's table, `connections` says who is
waiting on each connection, and `usual` judges whether that is overdue. A `Service` joins these for
one program: the server, or a back end on this host.
"""
