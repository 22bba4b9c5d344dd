/* Built once for each flavor. Both ask for the same symbol, and must each get their own. */

#include <primula.h>

bool HAS_CPU(void) {
    const prim_device *device;
    return prim_device_select(PRIM_SELECT_CPU, &device) == PRIM_SUCCESS;
}
