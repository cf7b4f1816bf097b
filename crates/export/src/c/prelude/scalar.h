/* Elements, and the arithmetic on them that C lacks or leaves undefined. */

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The weights are little-endian, and this target is not."
#endif

#define INLINE static inline __attribute__((always_inline, unused))
#if defined(__clang__)
#define ROUTINE static __attribute__((noinline, unused))
#else
/* If GCC 12 may look into a routine from outside, it can take one that reads two weights for idle, and drop the call.
 */
#define ROUTINE static __attribute__((noipa, unused))
#endif
#define MIN(a, b) ((a) < (b) ? (a) : (b))

/* One stretch of the scratch memory holds tensors of different types in turn. */
#define ELEMENT(type, name) typedef type __attribute__((may_alias)) name
ELEMENT(float, f32);
ELEMENT(double, f64);
ELEMENT(float _Complex, c64);
ELEMENT(double _Complex, c128);
ELEMENT(int8_t, i8);
ELEMENT(int16_t, i16);
ELEMENT(int32_t, i32);
ELEMENT(int64_t, i64);
ELEMENT(uint8_t, u8);
ELEMENT(uint16_t, u16);
ELEMENT(uint32_t, u32);
ELEMENT(uint64_t, u64);
typedef ptrdiff_t idx;

INLINE float f32_of_bits(uint32_t bits) {
  float x;
  memcpy(&x, &bits, sizeof x);
  return x;
}

INLINE uint32_t bits_of_f32(float x) {
  uint32_t bits;
  memcpy(&bits, &x, sizeof bits);
  return bits;
}

INLINE float widen_bf16(uint16_t bits) { return f32_of_bits((uint32_t)bits << 16); }

INLINE uint16_t narrow_bf16(float x) {
  uint32_t bits = bits_of_f32(x);
  return (uint16_t)(isnan(x) ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

INLINE float widen_f16(uint16_t bits) {
  uint32_t size = bits & 0x7fff;
  float x = size < 0x400 ? (float)size * 0x1p-24f : f32_of_bits((size << 13) + ((size < 0x7c00 ? 112u : 224u) << 23));
  return bits >> 15 ? -x : x;
}

INLINE uint16_t narrow_f16(float x) {
  uint32_t sign = bits_of_f32(x) >> 16 & 0x8000, size = bits_of_f32(x) & 0x7fffffff;
  if (size >= 143u << 23) return (uint16_t)(sign | (isnan(x) ? 0x7e00 : 0x7c00));
  /* Adding a half leaves the subnormal's bits, rounded, at the low end. */
  if (size < 113u << 23) return (uint16_t)(sign | (bits_of_f32(f32_of_bits(size) + 0.5f) - bits_of_f32(0.5f)));
  return (uint16_t)(sign | (size - (112u << 23) + 0xfff + (size >> 13 & 1)) >> 13);
}

/* A float that is out of range saturates, and NaN gives zero. */
INLINE int32_t to_i32(double x) {
  return x >= 0x1p31 ? INT32_MAX : x <= -0x1p31 ? INT32_MIN : isnan(x) ? 0 : (int32_t)x;
}
INLINE int64_t to_i64(double x) {
  return x >= 0x1p63 ? INT64_MAX : x <= -0x1p63 ? INT64_MIN : isnan(x) ? 0 : (int64_t)x;
}
INLINE uint64_t to_u64(double x) { return x >= 0x1p64 ? UINT64_MAX : x >= 0 ? (uint64_t)x : (uint64_t)to_i64(x); }

#define COMPARISONS(T)                                 \
  INLINE u8 equal_##T(T a, T b) { return a == b; }     \
  INLINE u8 not_equal_##T(T a, T b) { return a != b; } \
  INLINE u8 less_##T(T a, T b) { return a < b; }       \
  INLINE u8 less_equal_##T(T a, T b) { return a <= b; }

#define REAL(T, f)                                                  \
  COMPARISONS(T)                                                    \
  INLINE T sign_##T(T x) { return x > 0 ? 1 : x < 0 ? -1 : x * x; } \
  INLINE T max_##T(T a, T b) { return a > b || isnan(a) ? a : b; }  \
  INLINE T min_##T(T a, T b) { return a < b || isnan(a) ? a : b; }  \
  INLINE T floor_mod_##T(T a, T b) {                                \
    T rest = fmod##f(a, b);                                         \
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;    \
  }
REAL(f32, f)
REAL(f64, )

/* Integers wrap, and dividing by zero gives zero. U is T without its sign. */
#define INTEGER(T, U, is_signed)                                                                           \
  COMPARISONS(T)                                                                                           \
  INLINE int is_negative_##T(T x) { return is_signed && (U)x >> (8 * sizeof x - 1); }                      \
  INLINE T neg_##T(T x) { return (T)(0 - (U)x); }                                                          \
  INLINE T abs_##T(T x) { return is_negative_##T(x) ? neg_##T(x) : x; }                                    \
  INLINE T sign_##T(T x) { return is_negative_##T(x) ? (T)-1 : (T)(x != 0); }                              \
  INLINE T add_##T(T a, T b) { return (T)((U)a + (U)b); }                                                  \
  INLINE T sub_##T(T a, T b) { return (T)((U)a - (U)b); }                                                  \
  INLINE T mul_##T(T a, T b) { return (T)((U)a * (U)b); }                                                  \
  INLINE T div_##T(T a, T b) { return b == 0 ? 0 : is_signed && b == (T)-1 ? neg_##T(a) : a / b; }         \
  INLINE T rem_##T(T a, T b) { return b == 0 || (is_signed && b == (T)-1) ? 0 : a % b; }                   \
  INLINE int rounds_up_##T(T a, T b) { return rem_##T(a, b) && is_negative_##T(a) != is_negative_##T(b); } \
  INLINE T floor_div_##T(T a, T b) { return div_##T(a, b) - (T)rounds_up_##T(a, b); }                      \
  INLINE T floor_mod_##T(T a, T b) { return rem_##T(a, b) + (rounds_up_##T(a, b) ? b : 0); }               \
  INLINE T max_##T(T a, T b) { return a > b ? a : b; }                                                     \
  INLINE T min_##T(T a, T b) { return a < b ? a : b; }                                                     \
  INLINE T shl_##T(T a, T b) { return (T)((U)a << (U)b % (8 * sizeof a)); }                                \
  INLINE T shr_##T(T a, T b) { return a >> (U)b % (8 * sizeof a); }                                        \
  INLINE T pop_count_##T(T x) {                                                                            \
    T count = 0;                                                                                           \
    for (U rest = (U)x; rest; rest &= rest - 1) count++;                                                   \
    return count;                                                                                          \
  }                                                                                                        \
  INLINE T pow_##T(T a, T b) {                                                                             \
    T power = 1;                                                                                           \
    for (U rest = (U)b; rest; rest >>= 1, a = mul_##T(a, a)) power = rest & 1 ? mul_##T(power, a) : power; \
    return power;                                                                                          \
  }
INTEGER(i32, u32, 1)
INTEGER(i64, u64, 1)
INTEGER(u64, u64, 0)
