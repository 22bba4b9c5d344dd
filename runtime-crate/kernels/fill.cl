// Level Zero's fill with patterns of more than one byte, which Intel's driver gets wrong or leaks for.
//
// It sets the bytes from `first` to `end`, both even, of 16-byte chunks that each hold `low` and `high`.

kernel __attribute__((reqd_work_group_size(64, 1, 1))) void fill(global ulong2 *chunks, ulong first, ulong end, ulong low, ulong high) {
    for (ulong chunk = get_global_id(0); 16 * chunk < end; chunk += get_global_size(0)) {
        if (16 * chunk >= first && 16 * chunk + 16 <= end) {
            chunks[chunk] = (ulong2)(low, high);
            continue;
        }
        for (int pair = 0; pair < 8; pair++) {
            const ulong at = 16 * chunk + 2 * pair;
            if (at >= first && at < end) ((global ushort *)chunks)[at / 2] = (pair < 4 ? low : high) >> (pair % 4 * 16);
        }
    }
}
