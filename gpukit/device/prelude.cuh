// Put before every kernel source: NVRTC has no standard headers.
typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;

#define DEVICE __device__ __forceinline__
constexpr u32 WHOLE_WARP = 0xffffffffu;

// Fused steps of dynamic programming, on one 32-bit value or (x2) on two signed 16-bit halves. Sums wrap.
#if GPUKIT_DPX
DEVICE i32 add_max(i32 a, i32 b, i32 c) { return __viaddmax_s32(a, b, c); }
DEVICE i32 add_min(i32 a, i32 b, i32 c) { return __viaddmin_s32(a, b, c); }
DEVICE i32 max3(i32 a, i32 b, i32 c) { return __vimax3_s32(a, b, c); }
DEVICE i32 min3(i32 a, i32 b, i32 c) { return __vimin3_s32(a, b, c); }
DEVICE u32 add_max_x2(u32 a, u32 b, u32 c) { return __viaddmax_s16x2(a, b, c); }
DEVICE u32 add_min_x2(u32 a, u32 b, u32 c) { return __viaddmin_s16x2(a, b, c); }
DEVICE u32 max3_x2(u32 a, u32 b, u32 c) { return __vimax3_s16x2(a, b, c); }
DEVICE u32 min3_x2(u32 a, u32 b, u32 c) { return __vimin3_s16x2(a, b, c); }
#else
DEVICE i32 add_max(i32 a, i32 b, i32 c) { return max(i32(u32(a) + u32(b)), c); }
DEVICE i32 add_min(i32 a, i32 b, i32 c) { return min(i32(u32(a) + u32(b)), c); }
DEVICE i32 max3(i32 a, i32 b, i32 c) { return max(max(a, b), c); }
DEVICE i32 min3(i32 a, i32 b, i32 c) { return min(min(a, b), c); }
DEVICE u32 add_max_x2(u32 a, u32 b, u32 c) { return __vmaxs2(__vadd2(a, b), c); }
DEVICE u32 add_min_x2(u32 a, u32 b, u32 c) { return __vmins2(__vadd2(a, b), c); }
DEVICE u32 max3_x2(u32 a, u32 b, u32 c) { return __vmaxs2(__vmaxs2(a, b), c); }
DEVICE u32 min3_x2(u32 a, u32 b, u32 c) { return __vmins2(__vmins2(a, b), c); }
#endif
