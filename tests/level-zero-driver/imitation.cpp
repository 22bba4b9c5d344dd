// Intel's driver on several GPUs, as far as docs/drivers.md records it. The device stays a CPU.

#include "driver.h"

constexpr uint32_t INTEL = 0x8086, NEO_22_43 = 0x01030000 + 24595, NEO_2025 = 0x01030000 + 34303;

static const Imitation IMITATIONS[] = {
    // name, vendor, device, driver, fp64, appends block, misplaces fills, keeps patterns, stateful
    {"", 0, 0, 1 << 24, true, false, false, false, false},
    {"neo-22.43-tgl", INTEL, 0x9a49, NEO_22_43, false, true, true, true, true},
    {"neo-22.43-dg2", INTEL, 0x56a0, NEO_22_43, false, false, true, true, true},
    {"neo-22.43-pvc", INTEL, 0x0bd5, NEO_22_43, true, false, true, true, false},
    {"neo-2025-dg2", INTEL, 0x56a0, NEO_2025, false, false, false, true, true},
    {"neo-2025-mtl", INTEL, 0x7d55, NEO_2025, true, false, false, true, true},
};

static const Imitation &choose_imitation() {
    const char *wanted = getenv("TEST_DRIVER_IMITATES");
    for (const Imitation &known : IMITATIONS)
        if (strcmp(known.name, wanted ? wanted : "") == 0)
            return known;
    violation(__func__, "TEST_DRIVER_IMITATES must be a name in imitation.cpp");
}

const Imitation &imitation = choose_imitation();
