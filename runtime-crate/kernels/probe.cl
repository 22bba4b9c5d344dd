// Shows quickly that a driver can build what all modules start with.

KERNEL(256) probe(global const void *from, global void *to, int type) { store1(type, to, 0, load1(type, from, 0)); }
