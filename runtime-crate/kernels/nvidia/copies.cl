// What the kernels for tensor cores share: asynchronous copies into local memory, and how `wgmma` finds them there.
//
// Tiles are laid out in the 128-byte swizzle: rows of eight 16-byte chunks, where chunk c of row r lies at
// position c ^ (r % 8). The driver's compiler does not know Hopper's own instructions, so such lines are
// comments here, which the host uncovers in the PTX.

#define SM90A "//sm_90a "
#define TEXT(number) #number
#define AS_TEXT(number) TEXT(number)
#define SYNC_WARP asm volatile("bar.warp.sync 0xffffffff;" ::: "memory")

// Lists of operands of inline PTX, from a macro that gives one.
#define EACH8(X, i) X(i), X(i + 1), X(i + 2), X(i + 3), X(i + 4), X(i + 5), X(i + 6), X(i + 7)
#define EACH16(X, i) EACH8(X, i), EACH8(X, i + 8)
#define SUMS_OF_32(X) EACH16(X, 0)
#define SUMS_OF_64(X) SUMS_OF_32(X), EACH16(X, 16)
#define SUMS_OF_96(X) SUMS_OF_64(X), EACH16(X, 32)
#define SUMS_OF_128(X) SUMS_OF_96(X), EACH16(X, 48)
#define SUMS_OF_160(X) SUMS_OF_128(X), EACH16(X, 64)
#define SUMS_OF_192(X) SUMS_OF_160(X), EACH16(X, 80)
#define SUMS_OF_224(X) SUMS_OF_192(X), EACH16(X, 96)
#define SUMS_OF_256(X) SUMS_OF_224(X), EACH16(X, 112)
#define SUMS_OF_NUMBER(columns, X) SUMS_OF_##columns(X)
// A work-item's share of a tile that is so many columns wide.
#define SUMS_OF(columns, X) SUMS_OF_NUMBER(columns, X)

INLINE uint swizzled(uint row, uint chunk) { return row * 128 + ((chunk ^ row) & 7) * 16; }

// The swizzle repeats every 1024 bytes of the address.
INLINE uint aligned_address(local void *memory) { return ((uint)(size_t)memory + 1023) & ~1023u; }

// Writes zeros unless `wanted`.
INLINE void copy_chunk(uint to, global const uchar *from, bool wanted) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(wanted ? 16 : 0) : "memory");
}

// Bits 0-13 are the address, 16-29 the distance between panels of 64 columns, 32-45 that between groups of eight
// rows (all in chunks), and 62-63 the swizzle.
INLINE ulong descriptor(uint address, uint panel_rows) {
    return upsample(1u << 30 | 1024 / 16, (panel_rows * 128 / 16) << 16 | address / 16 % 16384);
}
