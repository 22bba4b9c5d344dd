uint nowhere(void);

kernel void calls_nowhere(global uint *data) { *data = nowhere(); }
