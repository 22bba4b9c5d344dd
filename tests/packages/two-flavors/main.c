#include <stdbool.h>

bool seq_has_cpu(void), opencl_has_cpu(void);

/* No OpenCL driver is installed, so a CPU there would be the other flavor's. */
int main(void) { return !(seq_has_cpu() && !opencl_has_cpu()); }
